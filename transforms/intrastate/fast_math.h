// Algebra that trades divisions and powers for multiplications, and changes
// results by rounding only (adr/0004).
//
//   x/6 => x*(1/6)      1/(1/x) => x
//   pow(x, 3) => x*x*x      y/(exp(x) - 1) => y/expm1(x)
//
// No operand is dropped, so that a NaN stays. Intrastate; does nothing in
// strict mode.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_FAST_MATH_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_FAST_MATH_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool SimplifyAlgebra(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_FAST_MATH_H_
