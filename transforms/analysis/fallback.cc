#include "mechfuse/transforms/analysis/fallback.h"

#include <utility>

#include "mechfuse/graph/visits.h"

namespace mechfuse {

Node MakeFallback(Graph& graph, DataId risk, Tasklet plain) {
  ExprPool& exprs = graph.exprs();
  const ExprId safe =
      exprs.Make(Op::kLt, {graph.Load(risk), exprs.Real(kRiskLimit)});
  Branch branch{exprs.Make(Op::kNot, {safe})};
  branch.then_body.push_back({std::move(plain)});
  return {std::move(branch)};
}

std::optional<DataId> RiskOfFallback(const Graph& graph, const Node& node) {
  const ExprPool& exprs = graph.exprs();
  const auto* branch = node.As<Branch>();
  if (branch == nullptr || !branch->else_body.empty() ||
      exprs[branch->condition].op != Op::kNot) {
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

void ForEachOrdinaryNode(const Graph& graph, absl::Span<const Node> nodes,
                         absl::FunctionRef<void(const Node&)> visit) {
  CountVisits(nodes.size());
  for (const Node& node : nodes) {
    visit(node);
    if (RiskOfFallback(graph, node)) continue;
    for (const Block* body : Bodies(node)) {
      ForEachOrdinaryNode(graph, *body, visit);
    }
  }
}

}  // namespace mechfuse
