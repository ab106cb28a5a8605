// Optimises a draft's blocks, and prints the whole file around them.
#ifndef MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_
#define MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// Each of the draft's objections that still applies to the optimised code goes
// to `diagnostics`. If one is an error, the result must be discarded.
absl::StatusOr<MergedFile> WriteFile(Draft draft,
                                     absl::Span<const Mechanism> members,
                                     std::vector<Diagnostic>& diagnostics);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_
