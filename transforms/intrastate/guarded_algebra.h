// Guarded algebra: a tasklet computes its results by rewritten formulas, with
// shared exponentials and one division each, and by the plain ones only if a
// guard finds that the inputs are too extreme for that (adr/0004).
//
//   m[i] = f(v[i])   =>   tasklet { m.next = quick(v[i]); risk = ... }
//                         if not risk < 1e200 { m.next = f(v[i]) }
//                         m[i] = m.next
//
// The guard comes second, so that it can look at divisors and results, and so
// that the ordinary path needs no masks. Intrastate; does nothing in strict
// mode.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_GUARDED_ALGEBRA_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_GUARDED_ALGEBRA_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool GuardAlgebra(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_GUARDED_ALGEBRA_H_
