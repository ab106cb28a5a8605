// The expressions whose last bit matters: a comparison, a floor or a cast turns
// an error of rounding into a jump, and a logarithm or a root may turn it into
// NaN. Fast mode leaves these, and all that they are computed from, as they
// are.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

// Whether the last bit of an operand can change more than that of the value.
bool MagnifiesRounding(const Expr& expr);

struct Sensitivity {
  ExprSet exprs;  // With those of guards and of calls.
  // Those whose bits matter to some other node.
  absl::flat_hash_set<const Store*> stores;
  ExprSet rounding_sums;  // See rounding_sums.h.
};

// Follows values through memory, and from one trip of a loop to the next. An
// argument that an exponential reaches, such as a voltage, has no bits on which
// machines agree, so each trip is judged from the value with which it starts.
Sensitivity SensitivityOf(const Graph& graph);

Work WorkOfSensitivity(const Census& census);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
