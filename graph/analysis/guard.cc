#include "mechfuse/graph/analysis/guard.h"

#include <utility>

#include "mechfuse/graph/visits.h"

namespace mechfuse {

bool IsRare(const Node& node) {
  const auto* branch = node.As<Branch>();
  return branch != nullptr && branch->likelihood == Likelihood::kUnlikely &&
         branch->else_body.empty();
}

Node MakeGuard(Graph& graph, DataId risk, Tasklet plain) {
  ExprPool& exprs = graph.exprs();
  const ExprId safe =
      exprs.Make(Op::kLt, {graph.Load(risk), exprs.Real(kRiskLimit)});
  Branch branch{.condition = exprs.Make(Op::kNot, {safe}),
                .likelihood = Likelihood::kUnlikely};
  branch.then_body.push_back({std::move(plain)});
  return {std::move(branch)};
}

std::optional<DataId> RiskOfGuard(const Graph& graph, const Node& node) {
  const ExprPool& exprs = graph.exprs();
  const auto* branch = node.As<Branch>();
  if (!IsRare(node) || exprs[branch->condition].op != Op::kNot) {
    return std::nullopt;
  }
  const Expr& safe = exprs[exprs[branch->condition].operands[0]];
  if (safe.op != Op::kLt ||
      exprs.AsConstant(safe.operands[1]) != Value::Real(kRiskLimit)) {
    return std::nullopt;
  }
  const Expr& risk = exprs[safe.operands[0]];
  if (risk.op != Op::kLoad || !risk.operands.empty() ||
      graph.data(risk.data()).storage != Storage::kLocal) {
    return std::nullopt;
  }
  return risk.data();
}

bool HoldsGuard(const Graph& graph, absl::Span<const Node> nodes) {
  bool found = false;
  ForEachNode(nodes, [&](const Node& node) {
    found |= RiskOfGuard(graph, node).has_value();
  });
  return found;
}

void ForEachOrdinaryNode(absl::Span<const Node> nodes,
                         absl::FunctionRef<void(const Node&)> visit) {
  CountVisits(nodes.size());
  for (const Node& node : nodes) {
    visit(node);
    if (IsRare(node)) continue;
    for (const Block* body : Bodies(node)) {
      ForEachOrdinaryNode(*body, visit);
    }
  }
}

}  // namespace mechfuse
