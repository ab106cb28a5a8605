// Catalogues for Arbor, whose density mechanisms run fused wherever they share
// CVs (docs/arbor.md).
#ifndef MECHFUSE_MECHANISMS_ARBOR_CATALOGUE_H_
#define MECHFUSE_MECHANISMS_ARBOR_CATALOGUE_H_

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/transforms/pass.h"
#include "mechfuse/transforms/schedule.h"

namespace mechfuse::arbor {

// Each group is the names of density mechanisms.
using GroupList = std::vector<std::vector<std::string>>;

absl::StatusOr<GroupList> ReadGroupList(const std::filesystem::path& path);
absl::Status WriteGroupList(const GroupList& groups,
                            const std::filesystem::path& path);

struct LeftOut {
  std::string name;  // The mechanism's, or else the file's stem.
  std::string file;
  std::string reason;  // The file's errors, each with its line.
};

struct CatalogueFiles {
  std::vector<Mechanism> mechanisms;
  std::vector<LeftOut> left_out;  // Those that Arbor cannot run.
};

// Loads files and folders. Without `semantics`, a file that both simulators
// accept gets Arbor's. Fails if no file remains, or if two define one name.
absl::StatusOr<CatalogueFiles> LoadCatalogueFiles(
    absl::Span<const std::filesystem::path> paths,
    std::optional<Semantics> semantics = std::nullopt);

struct CatalogueOptions {
  // Only these are fused. If unset, a built catalogue fuses none.
  std::optional<GroupList> groups;
  MathMode math = MathMode::kFast;
  // Whether to add pas, hh, expsyn, exp2syn, gj and nernst, where not given.
  bool with_built_ins = true;
  // The names of the files that were left out, which nothing may stand in for.
  std::vector<std::string> withheld;
  // Whether the Arbor that loads a live catalogue has a GPU back end.
  bool arbor_has_gpu = false;
  Schedule schedule;  // For the kernels of each step, on a CPU or a GPU.
  // The GPUs for which a built catalogue has code: "sm_90" for a cubin, and
  // "compute_90" for PTX, which serves all later ones too.
  std::vector<std::string> cuda_architectures;
  std::vector<std::string> nvrtc_folders;  // Further places to look for NVRTC.
  // Passes to leave out of the kernels of each step, as in OptimizeOptions.
  std::vector<std::string> disable;
};

// Writes a shared library for Arbor's load_catalogue. It needs nothing but the
// C++ standard library, and picks its instruction set when it is loaded.
absl::Status BuildCatalogue(absl::Span<const Mechanism> mechanisms,
                            const CatalogueOptions& options,
                            const std::filesystem::path& output);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_CATALOGUE_H_
