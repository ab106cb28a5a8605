// An exponential that neither underflows nor overflows:
//
//   select(x < -700, 0, exp(min(700, x)))
//
// This is NEURON's exp. Lowering builds it with this file, and the passes that
// can drop the clamp recognise it with this file.
#ifndef MECHFUSE_GRAPH_ANALYSIS_CLAMPED_EXP_H_
#define MECHFUSE_GRAPH_ANALYSIS_CLAMPED_EXP_H_

#include "mechfuse/graph/expr.h"
#include "mechfuse/graph/term.h"

namespace mechfuse {

Term ClampedExp(Term x);

// Whether `select` is that expression, with or without its `min`. The jump at
// its test is below 1e-304, so the test's last bit does not matter.
bool IsClampedExp(const ExprPool& exprs, const Expr& select);

// `x`, if `exponent` is min(c, x) with c at least 700. Otherwise `exponent`.
ExprId Unclamped(const ExprPool& exprs, ExprId exponent);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_CLAMPED_EXP_H_
