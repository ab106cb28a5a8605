// Guarded algebra, last step: intervals show where rewritten formulas are safe,
// and a guard tests at run time what they cannot show.
//
// - An overflow makes an Inf or a NaN, which survives until a result, a divisor
//   or the operand of a function. Those are bounded.
// - An underflow matters only if it is scaled up again. So factors that come
//   from outside and exponentials are bounded above, and divisors below. A
//   tiny numerator must not meet a small divisor.
// - A sum whose terms may cancel must keep most of its digits if it divides.
// - A factor that is gone must have been finite, and a divisor not zero.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_RANGE_GUARD_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_RANGE_GUARD_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// A number that is below kRiskLimit (guard.h) only if all is well, and all
// assumptions hold. Its invariant part is one term. `source` holds the terms
// that the formulas had before they were rewritten.
ExprId RiskOf(const Graph& graph, Formulas& formulas, const ExprSet& source);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_RANGE_GUARD_H_
