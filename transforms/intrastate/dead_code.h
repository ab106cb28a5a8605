// Dead-code elimination: drops stores that no result depends on, nodes that are
// left with nothing to do, and containers that nothing uses. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_DEAD_CODE_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_DEAD_CODE_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool EliminateDeadCode(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_DEAD_CODE_H_
