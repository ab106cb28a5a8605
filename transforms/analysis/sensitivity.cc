#include "mechfuse/transforms/analysis/sensitivity.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/fallback.h"

namespace mechfuse {
namespace {

// The last of these takes every local and transient to be needed.
constexpr int kMaxSweeps = 4;

using DataSet = absl::flat_hash_set<DataId>;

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

// Likewise if something is added to it, as to keep it from zero.
bool MayHoldCancellation(const ExprPool& exprs, const Expr& expr) {
  return MayCancel(exprs, expr) ||
         (expr.op == Op::kAdd && (MayCancel(exprs, exprs[expr.operands[0]]) ||
                                  MayCancel(exprs, exprs[expr.operands[1]])));
}

// The sensitive terms of `roots`, given some that are.
std::vector<ExprId> SensitiveIn(const ExprPool& exprs,
                                const std::vector<ExprId>& roots,
                                std::vector<ExprId> seeds) {
  const auto use = [&](ExprId id) {
    const Expr& expr = exprs[id];
    if (MagnifiesRounding(expr)) {
      seeds.insert(seeds.end(), expr.operands.begin(), expr.operands.end());
    } else if (expr.op == Op::kDiv &&
               MayHoldCancellation(exprs, exprs[expr.operands[1]])) {
      seeds.push_back(expr.operands[1]);
    }
  };
  for (const ExprId root : roots) use(root);
  for (const ExprId id : exprs.PostOrder(roots)) {
    const Expr& expr = exprs[id];
    const size_t first = GuardsUnderflow(exprs, expr) ? 1 : 0;
    for (size_t i = first; i < expr.operands.size(); ++i) use(expr.operands[i]);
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

// Walks backwards, with the containers whose bits matter later.
struct Analysis {
  explicit Analysis(const Graph& analysed) : graph(analysed) {
    const DataSet stand_ins = StandInsForArguments(graph);
    // What a later trip of some loop may read; this grows from sweep to sweep.
    DataSet carried;
    for (int sweep = 1; sweep <= kMaxSweeps; ++sweep) {
      DataSet needed = carried;
      Sweep(graph.body(), /*is_dataflow=*/false, needed);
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
  }

  void Sweep(const Block& block, bool is_dataflow, DataSet& needed) {
    CountVisits(block.size());
    std::optional<DataId> risk;  // Of a fallback that follows.
    for (auto node = block.rbegin(); node != block.rend(); ++node) {
      const auto* branch = node->As<Branch>();
      if (branch != nullptr && !is_dataflow && !branch->else_body.empty()) {
        // Neither side feeds the other.
        DataSet by_else = needed;
        Sweep(branch->else_body, false, by_else);
        Sweep(branch->then_body, false, needed);
        needed.insert(by_else.begin(), by_else.end());
      } else {
        const auto bodies = Bodies(*node);
        for (auto body = bodies.rbegin(); body != bodies.rend(); ++body) {
          Sweep(**body, is_dataflow || node->As<State>(), needed);
        }
      }
      const std::optional<DataId> own = RiskOfFallback(graph, *node);
      if (own) {
        Freeze(branch->then_body);
      } else {
        Visit(*node, risk, needed);
      }
      risk = own;
    }
  }

  void Freeze(absl::Span<const Node> nodes) {
    for (const Node& node : nodes) {
      for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
        exprs.insert(id);
      }
    }
  }

  // A guard is about the formulas beside it, which must therefore stay as they
  // are. It holds for any inputs, and so asks nothing of their bits.
  void Visit(const Node& node, std::optional<DataId> risk, DataSet& needed) {
    std::vector<ExprId> roots = Roots(node);
    std::vector<ExprId> seeds;
    if (const auto* tasklet = node.As<Tasklet>()) {
      if (risk) Freeze({&node, 1});
      for (const Store& store : tasklet->stores) {
        if (store.target.data == risk) std::erase(roots, store.value);
        if (!needed.contains(store.target.data)) continue;
        seeds.push_back(store.value);
        stores.insert(&store);
      }
    }
    for (const ExprId id : SensitiveIn(graph.exprs(), roots, seeds)) {
      exprs.insert(id);
      const Expr& expr = graph.exprs()[id];
      if (expr.op == Op::kLoad) needed.insert(expr.data());
    }
  }

  const Graph& graph;
  absl::flat_hash_set<ExprId> exprs;
  absl::flat_hash_set<const Store*> stores;
};

}  // namespace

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
  return Analysis(graph).exprs;
}

absl::flat_hash_set<const Store*> SensitiveStores(const Graph& graph) {
  return Analysis(graph).stores;
}

}  // namespace mechfuse
