// A table's stand-in (table_calls.h) is printed as a call, whatever is left of
// it. That is right only if it still does what it was made to do, which no pass
// knows of. So each pass is checked, and taken back if it has damaged one.
#ifndef MECHFUSE_MECHANISMS_MERGE_STAND_INS_H_
#define MECHFUSE_MECHANISMS_MERGE_STAND_INS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/merge/draft.h"
#include "mechfuse/transforms/runner.h"

namespace mechfuse::merge {

// The table that `node` looks up, or null.
const Table* CalledTable(const Graph& graph, const Node& node,
                         absl::Span<const Table> tables);

// Runs `pipeline` on `graph`, which has code of the `draft`. Fails rather than
// return a stand-in that a call cannot replace.
absl::StatusOr<Graph> OptimizeAroundStandIns(const Draft& draft, Graph graph,
                                             Pipeline pipeline);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_STAND_INS_H_
