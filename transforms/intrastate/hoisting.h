// Hoisting of uniform terms: what is the same at every point of a map, or in
// every trip of a loop inside one, is computed once ahead of it.
//
//   map i { b[i] = pow(3, celsius)*a[i] }
//     =>  q = pow(3, celsius); map i { b[i] = q*a[i] }
//
// Intrastate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_HOISTING_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_HOISTING_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool HoistUniformTerms(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_HOISTING_H_
