// Range splitting: two maps whose ranges differ by small constants fuse over
// the points that they share, and the rims stay maps of their own.
//
//   map i in 0:n { A }; map i in 1:n { B }
//     =>  map i in 0:min(1, n) { A }; map i in 1:n { A; B }
//
// Dimensions are paired by the iterators' names. Intrastate; as exact as map
// fusion.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_RANGE_SPLITTING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_RANGE_SPLITTING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool SplitRanges(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_RANGE_SPLITTING_H_
