// Loop blocking: one dimension of a map runs in blocks, and what does not
// depend on it is computed once per block.
//
//   map i, k { b[i, k] = f(a[i])*x[i, k] }
//     =>  map i, c { s = f(a[i]); for k in block c { b[i, k] = s*x[i, k] } }
//
// The gain is the hoisting, not tiling for a cache. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_BLOCKING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_BLOCKING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool BlockLoops(Graph& graph, PassContext& context);

// On a CPU, runs a scan for a tile of columns at once, so that each of its
// trips reads a stretch of a row and not a single vector.
//
//   map c { for k { A } }    =>    map tile { for k { map c in tile { A } } }
bool TileScans(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_LOOP_BLOCKING_H_
