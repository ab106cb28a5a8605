// Tasklet grouping, for a GPU, where each tasklet of a state is a launch: one
// moves up to the last before it, and register promotion then joins the two.
//
//   s = f(x); map i { A }; u = g(x); map j { B }
//     =>  s = f(x); u = g(x); map i { A }; map j { B }
//
// Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_TASKLET_GROUPING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_TASKLET_GROUPING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool GroupTasklets(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_TASKLET_GROUPING_H_
