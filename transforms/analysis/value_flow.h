// Which terms and containers are computed from which, whatever the order of the
// nodes and the elements that they touch.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_VALUE_FLOW_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_VALUE_FLOW_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

class ValueFlow {
 public:
  explicit ValueFlow(const Graph& graph);

  // All of the graph's, operands first.
  const std::vector<ExprId>& terms() const { return terms_; }

  // The containers that the value of some exponential reaches.
  DataSet BehindExponentials() const;

  // The containers from which `terms` are computed. The search neither takes
  // nor passes those for which `stops` holds.
  DataSet Sources(std::vector<ExprId> terms,
                  absl::FunctionRef<bool(DataId)> stops) const;

 private:
  const ExprPool& exprs_;
  std::vector<ExprId> terms_;
  absl::flat_hash_map<DataId, std::vector<ExprId>> stored_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_VALUE_FLOW_H_
