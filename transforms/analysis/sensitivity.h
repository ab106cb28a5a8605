// The expressions whose last bit matters: a comparison or a floor turns an
// error of rounding into a jump, and a logarithm or a root may turn it into
// NaN. Fast mode leaves these, and all that they are computed from, as they
// are.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether the last bit of an operand can change more than that of the value.
bool MagnifiesRounding(const Expr& expr);

// Whether `select` is select(x < -700, 0, exp(x)), with or without a cap on x.
// Its test is not sensitive, as the jump is below 1e-304.
bool GuardsUnderflow(const ExprPool& exprs, const Expr& select);

// Follows values through memory, but not an argument's, or its copy's in a
// register, from one trip of a loop to the next: each step is judged from the
// state in which it starts, or every state would be sensitive.
absl::flat_hash_set<ExprId> SensitiveExprs(const Graph& graph);

// The stores whose bits matter to some other node.
absl::flat_hash_set<const Store*> SensitiveStores(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
