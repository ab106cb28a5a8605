// Map fusion: two maps over the same points become one.
//
//   map i { t[i] = f(a[i]) }    =>    map i { t[i] = f(a[i])
//   map i { b[i] = g(t[i]) }                  b[i] = g(t[i]) }
//
// Register promotion then removes an intermediate that nothing else uses, and
// keeps storing a shared one. Intrastate; exact, save that fast mode may
// interleave two sums that iterations share.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_MAP_FUSION_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_MAP_FUSION_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// Producers into their consumers.
bool FuseMaps(Graph& graph, PassContext& context);

// Maps between which no value flows, so that they share loads, gathers and a
// launch.
bool FuseParallelMaps(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_MAP_FUSION_H_
