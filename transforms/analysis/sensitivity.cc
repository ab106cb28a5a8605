#include "mechfuse/transforms/analysis/sensitivity.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

namespace mechfuse {
namespace {

// The last of these takes every local and transient to be needed.
constexpr int kMaxSweeps = 4;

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
    case Op::kSin:
    case Op::kCos:
    case Op::kTan:
    case Op::kAsin:
    case Op::kAcos:
    case Op::kAtan2:
      return true;
    default:
      return IsComparison(expr.op);
  }
}

// A difference that rounding may make zero. exp(x) - 1 has a rewrite of its
// own.
bool MayCancel(const ExprPool& exprs, const Expr& expr) {
  return expr.op == Op::kSub &&
         std::none_of(expr.operands.begin(), expr.operands.end(),
                      [&](ExprId id) {
                        return exprs[id].op == Op::kExp ||
                               GuardsUnderflow(exprs, exprs[id]);
                      });
}

// The sensitive terms of one node, given the containers whose bits matter
// later.
std::vector<ExprId> SensitiveIn(const ExprPool& exprs, const Node& node,
                                const absl::flat_hash_set<DataId>& needed) {
  std::vector<ExprId> seeds;
  const auto use = [&](ExprId id) {
    const Expr& expr = exprs[id];
    if (MagnifiesRounding(expr)) {
      seeds.insert(seeds.end(), expr.operands.begin(), expr.operands.end());
    } else if (expr.op == Op::kDiv &&
               MayCancel(exprs, exprs[expr.operands[1]])) {
      seeds.push_back(expr.operands[1]);
    }
  };
  const std::vector<ExprId> roots = Roots(node);
  for (const ExprId root : roots) use(root);
  for (const ExprId id : exprs.PostOrder(roots)) {
    const Expr& expr = exprs[id];
    const size_t first = GuardsUnderflow(exprs, expr) ? 1 : 0;
    for (size_t i = first; i < expr.operands.size(); ++i) use(expr.operands[i]);
  }
  if (const auto* tasklet = node.As<Tasklet>()) {
    for (const Store& store : tasklet->stores) {
      if (needed.contains(store.target.data)) seeds.push_back(store.value);
    }
  }
  return exprs.PostOrder(seeds);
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
  std::vector<const Node*> nodes;
  ForEachNode(graph.body(), [&](const Node& node) { nodes.push_back(&node); });
  const absl::flat_hash_set<DataId> stand_ins = StandInsForArguments(graph);
  absl::flat_hash_set<ExprId> sensitive;
  // What a later trip of some loop may read; this grows from sweep to sweep.
  absl::flat_hash_set<DataId> carried;
  for (int sweep = 1; sweep <= kMaxSweeps; ++sweep) {
    absl::flat_hash_set<DataId> needed = carried;
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      for (const ExprId id : SensitiveIn(graph.exprs(), **node, needed)) {
        sensitive.insert(id);
        const Expr& expr = graph.exprs()[id];
        if (expr.op == Op::kLoad) needed.insert(expr.data());
      }
    }
    const size_t known = carried.size();
    for (const Storage storage : {Storage::kTransient, Storage::kLocal}) {
      for (const DataId id : graph.DataIds(storage)) {
        if ((needed.contains(id) || sweep + 1 == kMaxSweeps) &&
            !stand_ins.contains(id)) {
          carried.insert(id);
        }
      }
    }
    if (carried.size() == known) break;
  }
  return sensitive;
}

}  // namespace mechfuse
