#include "mechfuse/transforms/analysis/value_flow.h"

#include <iterator>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {

ValueFlow::ValueFlow(const Graph& graph) : exprs_(graph.exprs()) {
  std::vector<ExprId> roots;
  ForEachNode(graph.body(), [&](const Node& node) {
    absl::c_copy(Roots(node), std::back_inserter(roots));
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        stored_[store.target.data].push_back(store.value);
      }
    }
  });
  terms_ = exprs_.PostOrder(roots);
}

DataSet ValueFlow::BehindExponentials() const {
  CountVisits(terms_.size());
  absl::flat_hash_map<ExprId, std::vector<ExprId>> users;
  absl::flat_hash_map<ExprId, std::vector<DataId>> targets;
  absl::flat_hash_map<DataId, std::vector<ExprId>> loads;
  std::vector<ExprId> open;
  for (const auto& [data, values] : stored_) {
    for (const ExprId value : values) targets[value].push_back(data);
  }
  for (const ExprId id : terms_) {
    const Expr& expr = exprs_[id];
    if (IsExponential(expr.op)) open.push_back(id);
    if (expr.op == Op::kLoad) loads[expr.data()].push_back(id);
    for (const ExprId operand : expr.operands) users[operand].push_back(id);
  }
  ExprSet seen;
  DataSet reached;
  while (!open.empty()) {
    const ExprId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second) continue;
    absl::c_copy(users[id], std::back_inserter(open));
    for (const DataId data : targets[id]) {
      if (reached.insert(data).second) {
        absl::c_copy(loads[data], std::back_inserter(open));
      }
    }
  }
  return reached;
}

DataSet ValueFlow::Sources(std::vector<ExprId> terms,
                           absl::FunctionRef<bool(DataId)> stops) const {
  ExprSet seen;
  DataSet sources;
  while (!terms.empty()) {
    const ExprId id = terms.back();
    terms.pop_back();
    if (!seen.insert(id).second) continue;
    const Expr& expr = exprs_[id];
    absl::c_copy(expr.operands, std::back_inserter(terms));
    if (expr.op != Op::kLoad || stops(expr.data()) ||
        !sources.insert(expr.data()).second) {
      continue;
    }
    if (const auto values = stored_.find(expr.data());
        values != stored_.end()) {
      absl::c_copy(values->second, std::back_inserter(terms));
    }
  }
  CountVisits(seen.size());
  return sources;
}

}  // namespace mechfuse
