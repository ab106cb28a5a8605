// Register promotion, second part: straight-line code becomes one tasklet, in
// which no stored value is loaded again. A cheap branch joins it as selects.
//
//   s = f(a[i]); if s < 0 { s = 0 }; b[i] = s
//     =>  let x = f(a[i]); b[i] = select(x < 0, 0, x)
//
// In fast mode, scatter-adds through the same index also become one.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_STORE_FORWARDING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_STORE_FORWARDING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool ForwardStores(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_STORE_FORWARDING_H_
