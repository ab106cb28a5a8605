// Register promotion, first part: a transient that carries nothing from one
// iteration or map to another becomes a local of each map that uses it.
//
//   map i { t[i] = f(a[i]); b[i] = g(t[i]) }
//     =>  map i { local t; t = f(a[i]); b[i] = g(t) }
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_PRIVATIZATION_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_PRIVATIZATION_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool PrivatizeTransients(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_PRIVATIZATION_H_
