// A difference quotient of a linear function is its slope, which is nearer the
// exact value than the difference. A product with zero keeps the NaN that the
// difference has wherever the function is not finite.
//
//   (g*(v + 0.001 - e) - g*(v - e))/0.001  =>  g + g*(v - e)*0
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_

#include <optional>

#include "mechfuse/graph/expr.h"

namespace mechfuse {

struct SlopeTools {
  absl::FunctionRef<ExprId(Op, ExprList)> make;  // Builds what a slope needs.
  absl::FunctionRef<bool(ExprId)> keeps_its_bits;
  ExprId zero;
  ExprId one;
};

// Nothing if `quotient` has another form, or the function rounds on purpose.
std::optional<ExprId> SlopeOf(const ExprPool& exprs, ExprId quotient,
                              const SlopeTools& tools);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_
