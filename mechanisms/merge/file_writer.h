// Optimises a draft's blocks, and prints the whole file around them.
#ifndef MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_
#define MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// The draft's objections that hold go to `diagnostics`; after an error there,
// the result is of no use.
absl::StatusOr<MergedFile> WriteFile(Draft draft,
                                     absl::Span<const Mechanism> members,
                                     std::vector<Diagnostic>& diagnostics);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_FILE_WRITER_H_
