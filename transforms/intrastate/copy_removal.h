// Removal of redundant copies, and of the transient at one end of them.
//
//   t = copy of a; ... reads of t      =>    ... reads of a
//   ... writes of t; a = copy of t     =>    ... writes of a
//
// The transient must be used in that state alone. Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_COPY_REMOVAL_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_COPY_REMOVAL_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool RemoveCopies(Graph& graph, PassContext& context);

// The first of these for any formula, which is then computed at each read. It
// removes the buffers of a stencil, whose offsets forbid fusion.
bool RecomputeTransients(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_COPY_REMOVAL_H_
