// Simplification of control flow: drops what is empty or never runs, takes the
// live arm of a constant branch, and drops edges whose variable nothing reads.
// Its parts are private, and run only together. Interstate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTERSTATE_SIMPLIFY_H_
#define MECHFUSE_TRANSFORMS_INTERSTATE_SIMPLIFY_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool Simplify(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTERSTATE_SIMPLIFY_H_
