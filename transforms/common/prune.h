// Removal of nodes that do nothing, shared by the passes that clean control
// flow and those that clean dataflow. What holds an opaque call stays, even if
// it never runs.
#ifndef MECHFUSE_TRANSFORMS_COMMON_PRUNE_H_
#define MECHFUSE_TRANSFORMS_COMMON_PRUNE_H_

#include <cstddef>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether `node` is empty or provably never runs.
bool DoesNothing(const Graph& graph, const Node& node);

// Removes the nodes of `block` that are empty or provably never run, and
// replaces a constant branch by its live arm. Returns how many went.
size_t Prune(const Graph& graph, Block& block);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_PRUNE_H_
