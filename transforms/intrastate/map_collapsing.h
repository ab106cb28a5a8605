// Map collapsing, for a GPU: a map that holds nothing but a map takes over its
// ranges, so that they become threads and not a loop in each thread.
//
//   map i { map j { A } }  =>  map i, j { A }
//
// Intrastate; exact, save for shared sums in fast mode.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_MAP_COLLAPSING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_MAP_COLLAPSING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool CollapseMaps(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_MAP_COLLAPSING_H_
