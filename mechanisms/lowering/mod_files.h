// From the files and folders that a user names to the modules to load.
#ifndef MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_
#define MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse {

// Whether NEURON loads the file `a` of a folder before `b`. nrnivmodl takes the
// shell's order, which follows the user's locale.
bool SortsBefore(const std::filesystem::path& a,
                 const std::filesystem::path& b);

// Reads the files of `paths`, except those that `exclude` names and those that
// are not membrane mechanisms. It warns of the latter in `left_out`. A folder
// is sorted by the bytes of its files' names, or by SortsBefore if the order
// can change a result.
absl::StatusOr<std::vector<nmodl::Module>> ReadMembraneFiles(
    absl::Span<const std::filesystem::path> paths,
    absl::Span<const std::string> exclude, std::vector<Diagnostic>* left_out);

// Enters the mechanism in `files_by_name`, or adds to `errors` if another file
// has its name.
void ClaimName(const Mechanism& mechanism,
               std::map<std::string, std::string>& files_by_name,
               std::vector<std::string>& errors);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_LOWERING_MOD_FILES_H_
