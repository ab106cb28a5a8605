// State fusion: consecutive states become one.
//
//   state { A }  state { B }    =>    state { A  B }
//
// The order that the boundary gave survives as memlet and ordering edges, so
// only a variable set between the two forbids it. Interstate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTERSTATE_STATE_FUSION_H_
#define MECHFUSE_TRANSFORMS_INTERSTATE_STATE_FUSION_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool FuseStates(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTERSTATE_STATE_FUSION_H_
