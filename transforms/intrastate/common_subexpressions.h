// Common-subexpression elimination. Equal expressions in a tasklet are one
// already, and register promotion joins tasklets; this makes equal those that
// differ only in the order of operands, as a*b and b*a, or a < b and b > a.
// Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_COMMON_SUBEXPRESSIONS_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_COMMON_SUBEXPRESSIONS_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool EliminateCommonSubexpressions(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_COMMON_SUBEXPRESSIONS_H_
