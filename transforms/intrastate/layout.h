// Makes neighbouring lanes and threads touch neighbouring memory. The caller's
// arrays decide the order of a map's dimensions, and that order decides the
// strides of transients. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_LAYOUT_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_LAYOUT_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// Whether consecutive points of `range` touch consecutive elements.
bool IsContiguous(const Graph& graph, const Memlet& memlet, const Range& range);

// Puts last the dimension along which most accesses to arguments are
// contiguous.
bool OrderIterations(Graph& graph, PassContext& context);

// Gives each transient a stride of one along the dimension that the maps' last
// iterators index most. For CUDA, pads that dimension to whole warps.
bool ChooseTransientStrides(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_LAYOUT_H_
