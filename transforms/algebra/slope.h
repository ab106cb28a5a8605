// A difference quotient of a linear function is its slope, which is nearer the
// exact value than the difference, and finite wherever that is.
//
//   (g*(v + 0.001 - e) - g*(v - e))/0.001  =>  g
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_

#include <optional>

#include "mechfuse/graph/expr.h"

namespace mechfuse {

// Nothing if `quotient` has another form. `make` builds what the slope needs.
std::optional<ExprId> SlopeOf(const ExprPool& exprs, ExprId quotient,
                              absl::FunctionRef<ExprId(Op, ExprList)> make,
                              ExprId one);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_SLOPE_H_
