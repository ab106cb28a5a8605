// Writes density mechanisms as one optimised NMODL file, which gives in NEURON
// or in Arbor what they give side by side (docs/merge.md).
//
//   MF_ASSIGN_OR_RETURN(const MergedFile file,
//                       Merge(mechanisms, {.name = "soma"}));
//   std::ofstream("soma.mod") << file.text;
#ifndef MECHFUSE_MECHANISMS_MERGE_MERGE_H_
#define MECHFUSE_MECHANISMS_MERGE_MERGE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

struct MergeOptions {
  std::string name;                          // The SUFFIX.
  Semantics simulator = Semantics::kNeuron;  // Whose compiler reads the file.
  MathMode math = MathMode::kFast;           // Or kStrict.
  // NEURON orders mechanisms by the names of their files. `file` is the merged
  // one's, by default `name`.mod. `neighbours` are the files that may be
  // compiled with it. Merge refuses to change a member's order against a
  // neighbour with which it exchanges a value.
  std::filesystem::path file;
  std::vector<std::filesystem::path> neighbours;
};

// The other .mod files in the folders of the members and of `output`, if given.
std::vector<std::filesystem::path> NeighboursOf(
    absl::Span<const Mechanism> members, const std::filesystem::path& output);

// Both names are spelled as the simulator's users spell them.
struct Renaming {
  std::string old_name;  // "gbar_na3" in NEURON, "na3.gbar" in Arbor.
  std::string new_name;  // "gbar_na3_soma", "soma.gbar_na3".
  std::string kind;      // "RANGE parameter", "state", ...
};

// A table with a heading, each line ending in a newline.
std::string ToString(absl::Span<const Renaming> names);

struct MergedFile {
  std::string text;
  std::vector<Renaming> names;
  std::vector<Diagnostic> warnings;
  std::vector<std::string> inputs;  // The members' files and their INCLUDEs.
};

// `mechanisms` are in NEURON's order of loading. A set that one file cannot
// express exactly is an absl::InvalidArgumentError, with file, line and reason.
absl::StatusOr<MergedFile> Merge(absl::Span<const Mechanism> mechanisms,
                                 const MergeOptions& options);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_MERGE_MERGE_H_
