// Time blocking: a loop around a map of independent points moves inside it, so
// that each vector of points, or each GPU thread, runs all its steps at once.
//
//   for step { t = t + dt; map i { A } }
//     =>  map i { t' = t; for step { t' = t' + dt; A } };  for step { t = t +
//     dt }
//
// Register promotion then keeps the points' data out of memory between steps.
// Interstate; exact, save for shared sums in fast mode.
#ifndef MECHFUSE_TRANSFORMS_INTERSTATE_TIME_BLOCKING_H_
#define MECHFUSE_TRANSFORMS_INTERSTATE_TIME_BLOCKING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool BlockTimeLoops(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTERSTATE_TIME_BLOCKING_H_
