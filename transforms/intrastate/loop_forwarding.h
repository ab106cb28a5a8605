// Register promotion, third part: an element that a loop in a map keeps
// updating is loaded before the loop and stored after it.
//
//   for k { m[i] = f(m[i]) }    =>    s = m[i]; for k { s = f(s) }; m[i] = s
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_FORWARDING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_FORWARDING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool ForwardAcrossLoops(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_FORWARDING_H_
