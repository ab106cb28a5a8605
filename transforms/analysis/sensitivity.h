// The expressions whose last bit matters: a comparison or a floor turns an
// error of rounding into a jump, and a logarithm or a root may turn it into
// NaN. Fast mode leaves these, and all that they are computed from, as they
// are.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Follows values through locals and transients, but not through arguments.
absl::flat_hash_set<ExprId> SensitiveExprs(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_SENSITIVITY_H_
