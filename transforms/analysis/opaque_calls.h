// What passes must leave alone around an opaque call (Branch::callee).
//
// A host may run its own routine in place of the call's body. So the body stays
// as it is, and so does each container that it loads or stores. A map that
// holds a call is not fused, cut up or moved, and no other map passes it.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_OPAQUE_CALLS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_OPAQUE_CALLS_H_

#include <vector>

#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

bool IsCall(const Node& node);

// Whether any of `nodes`, at any depth, is a call.
bool HoldsCall(absl::Span<const Node> nodes);

// The containers that the calls in `nodes` load or store.
DataSet DataOfCalls(const Graph& graph, absl::Span<const Node> nodes);

// The terms in the bodies of all calls. Passes leave these alone outside the
// calls too, as a proof of independence may rest on two indices being one term.
ExprSet TermsOfCalls(const Graph& graph);

// A number for each node of `block`. Two nodes have the same number only if no
// call stands in them or between them.
std::vector<int> SegmentsBetweenCalls(const Block& block);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_OPAQUE_CALLS_H_
