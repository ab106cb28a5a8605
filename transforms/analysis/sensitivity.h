// The expressions whose last bit matters: a comparison, a floor or a cast turns
// an error of rounding into a jump, and a logarithm or a root may turn it into
// NaN. Fast mode leaves these, and all that they are computed from, as they
// are.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether the last bit of an operand can change more than that of the value.
bool MagnifiesRounding(const Expr& expr);

struct Sensitivity {
  absl::flat_hash_set<ExprId> exprs;
  // Those whose bits matter to some other node.
  absl::flat_hash_set<const Store*> stores;
  absl::flat_hash_set<ExprId> rounding_sums;  // See rounding_sums.h.
};

// Follows values through memory, and from one trip of a loop to the next. An
// argument that an exponential reaches, such as a voltage, has no bits on which
// machines agree, so each trip is judged from the value with which it starts.
Sensitivity SensitivityOf(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
