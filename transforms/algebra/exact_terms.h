// The terms of a tasklet that guarded algebra leaves as they are: all that
// feeds an index, a jump or a function that magnifies rounding, unless the
// guard can tell when that matters.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_EXACT_TERMS_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_EXACT_TERMS_H_

#include <vector>

#include "absl/types/span.h"
#include "mechfuse/graph/expr.h"
#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// The formulas of those `values` that may change. `sensitive` ones may not, as
// some later node depends on their bits, and neither may `rounding_sums`.
Formulas FormulasOf(ExprPool& exprs, absl::Span<const ExprId> values,
                    std::vector<ExprId> sensitive, const ExprSet& rounding_sums,
                    const ExprSet& invariant);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_EXACT_TERMS_H_
