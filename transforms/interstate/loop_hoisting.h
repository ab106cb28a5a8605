// Moves terms that are the same in every trip of a loop of states into a state
// ahead of it. Interstate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTERSTATE_LOOP_HOISTING_H_
#define MECHFUSE_TRANSFORMS_INTERSTATE_LOOP_HOISTING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool HoistFromLoops(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTERSTATE_LOOP_HOISTING_H_
