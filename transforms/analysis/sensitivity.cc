#include "mechfuse/transforms/analysis/sensitivity.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace mechfuse {
namespace {

bool MagnifiesRounding(const Expr& expr) {
  switch (expr.op) {
    case Op::kCast:
      return !IsFloat(expr.type);
    case Op::kPow:
    case Op::kSqrt:
    case Op::kLog:
    case Op::kLog10:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kFmod:
    case Op::kAsin:
    case Op::kAcos:
    case Op::kAtan2:
      return true;
    default:
      return IsComparison(expr.op);
  }
}

// The locals that are copied from an argument and back to it, as register
// promotion does around a time loop.
absl::flat_hash_set<DataId> StandInsForArguments(const Graph& graph) {
  absl::flat_hash_set<std::pair<DataId, DataId>> copies;
  absl::flat_hash_set<DataId> stand_ins;
  ForEachNode(graph.body(), [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      const Expr& value = graph.exprs()[store.value];
      if (value.op != Op::kLoad) continue;
      const DataId target = store.target.data;
      copies.emplace(value.data(), target);
      if (graph.data(target).storage == Storage::kArgument &&
          copies.contains({target, value.data()})) {
        stand_ins.insert(value.data());
      }
    }
  });
  return stand_ins;
}

}  // namespace

bool GuardsUnderflow(const ExprPool& exprs, const Expr& select) {
  if (select.op != Op::kSelect) return false;
  const Expr& test = exprs[select.operands[0]];
  const Expr& value = exprs[select.operands[2]];
  if (test.op != Op::kLt || value.op != Op::kExp ||
      exprs.AsConstant(select.operands[1]) != Value::Real(0)) {
    return false;
  }
  const std::optional<Value> threshold = exprs.AsConstant(test.operands[1]);
  const Expr& exponent = exprs[value.operands[0]];
  return threshold && threshold->real() <= -700 &&
         (value.operands[0] == test.operands[0] ||
          (exponent.op == Op::kMin &&
           exponent.operands[1] == test.operands[0]));
}

absl::flat_hash_set<ExprId> SensitiveExprs(const Graph& graph) {
  const ExprPool& exprs = graph.exprs();
  std::vector<ExprId> roots;
  absl::flat_hash_map<DataId, std::vector<ExprId>> stored;
  ForEachNode(graph.body(), [&](const Node& node) {
    for (const ExprId root : Roots(node)) roots.push_back(root);
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      if (graph.data(store.target.data).storage != Storage::kArgument) {
        stored[store.target.data].push_back(store.value);
      }
    }
  });

  for (const DataId id : StandInsForArguments(graph)) stored.erase(id);

  std::vector<ExprId> work;
  const auto use = [&](ExprId id) {
    if (MagnifiesRounding(exprs[id])) {
      work.insert(work.end(), exprs[id].operands.begin(),
                  exprs[id].operands.end());
    }
  };
  for (const ExprId root : roots) use(root);
  for (const ExprId id : exprs.PostOrder(roots)) {
    const Expr& expr = exprs[id];
    const size_t first = GuardsUnderflow(exprs, expr) ? 1 : 0;
    for (size_t i = first; i < expr.operands.size(); ++i) use(expr.operands[i]);
  }

  absl::flat_hash_set<ExprId> sensitive;
  while (!work.empty()) {
    const Expr& expr = exprs[work.back()];
    const bool is_new = sensitive.insert(work.back()).second;
    work.pop_back();
    if (!is_new) continue;
    work.insert(work.end(), expr.operands.begin(), expr.operands.end());
    if (expr.op == Op::kLoad) {
      const std::vector<ExprId> values = std::exchange(stored[expr.data()], {});
      work.insert(work.end(), values.begin(), values.end());
    }
  }
  return sensitive;
}

}  // namespace mechfuse
