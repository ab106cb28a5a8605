// Map promotion: a producer with fewer dimensions than its only consumer is
// recomputed at each of the consumer's points, and its array goes.
//
//   map i { t[i] = f(a[i]) }; map i, k { b[i, k] = t[i] }
//     =>  map i, k { s = f(a[i]); b[i, k] = s }
//
// Loop blocking wins most of the repeated work back. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_MAP_PROMOTION_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_MAP_PROMOTION_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool PromoteMaps(Graph& graph, PassContext& context);

// Drops dimensions of one point, and unwraps a map that has no other. On a GPU
// a tasklet in a state is a kernel of one thread, so a cheap one is promoted
// into the map that it feeds.
bool EliminateTrivialMaps(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_MAP_PROMOTION_H_
