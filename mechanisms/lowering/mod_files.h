// From the files and folders that a user names to the modules to load.
#ifndef MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_
#define MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse {

// Whether NEURON loads the file `a` of a folder before `b`. nrnivmodl takes the
// shell's order, which follows the user's locale.
bool SortsBefore(const std::filesystem::path& a,
                 const std::filesystem::path& b);

// Reads all files but those that `exclude` names, and those that are no
// membrane mechanism, of which it warns in `left_out`. A folder's files are in
// the order of their bytes, or in NEURON's if the order can change a result.
absl::StatusOr<std::vector<nmodl::Module>> ReadMembraneFiles(
    absl::Span<const std::filesystem::path> paths,
    absl::Span<const std::string> exclude, std::vector<Diagnostic>* left_out);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_
