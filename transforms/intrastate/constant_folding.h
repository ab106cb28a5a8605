// Constant folding, and the identities that hold bit for bit in IEEE
// arithmetic: x*1 is x, but x + 0 is not, as x may be -0. Signs move into
// constants and sums, where they cost nothing. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_CONSTANT_FOLDING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_CONSTANT_FOLDING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool FoldConstants(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_CONSTANT_FOLDING_H_
