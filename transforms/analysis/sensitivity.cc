#include "mechfuse/transforms/analysis/sensitivity.h"

#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/rounding_sums.h"
#include "mechfuse/transforms/analysis/value_flow.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

// The last of these takes every local and transient to be needed.
constexpr int kMaxSweeps = 4;

// What shows a term's sign, or that machines differ in its last bits.
struct Traits {
  bool is_positive = false;  // Or zero.
  bool has_exponential = false;
  bool may_cancel = false;  // Whether it is a sum that rounding may make zero.
};

using TraitsByTerm = absl::flat_hash_map<ExprId, Traits>;

bool IsNonzeroConstant(const ExprPool& exprs, ExprId id) {
  const std::optional<Value> value = exprs.AsConstant(id);
  return value && value->real() != 0;
}

bool IsShifted(const ExprPool& exprs, const Expr& sum) {
  return absl::c_any_of(sum.operands,
                        [&](ExprId x) { return IsNonzeroConstant(exprs, x); });
}

// A sum of rates does not cancel, and exp(x) - 1 has a rewrite of its own.
Traits TraitsOf(const ExprPool& exprs, ExprId id, const TraitsByTerm& known) {
  const Expr& expr = exprs[id];
  if (!IsFloat(expr.type) || expr.op == Op::kLoad) return {};
  if (expr.op == Op::kConstant) {
    return {.is_positive = expr.constant().real() >= 0};
  }
  const auto count = [&](bool Traits::* trait) {
    return absl::c_count_if(expr.operands,
                            [&](ExprId x) { return known.at(x).*trait; });
  };
  const bool of_positives =
      count(&Traits::is_positive) == std::ssize(expr.operands);
  const auto is_exp = [&](ExprId x) {
    return exprs[x].op == Op::kExp || IsClampedExp(exprs, exprs[x]);
  };
  // A sum of many terms, such as a conductance, is not taken to cancel.
  const auto holds_cancellation = [&](ExprId x) {
    return known.at(x).may_cancel &&
           (exprs[x].op == Op::kSub || IsShifted(exprs, exprs[x]));
  };
  const auto has_constant = [&](ExprId x) {
    return IsNonzeroConstant(
        exprs, exprs[x].op == Op::kDiv ? exprs[x].operands[1] : x);
  };
  Traits traits;
  traits.has_exponential =
      IsExponential(expr.op) || count(&Traits::has_exponential) > 0;
  switch (expr.op) {
    case Op::kAdd:
      traits.is_positive = of_positives;
      traits.may_cancel = absl::c_any_of(expr.operands, holds_cancellation) ||
                          (!of_positives && !traits.has_exponential &&
                           absl::c_any_of(expr.operands, has_constant));
      break;
    case Op::kSub:
      traits.may_cancel = absl::c_none_of(expr.operands, is_exp);
      break;
    case Op::kMul:
      traits.is_positive = of_positives || expr.operands[0] == expr.operands[1];
      break;
    case Op::kDiv:
      traits.is_positive = of_positives;
      break;
    default:
      traits.is_positive = expr.op == Op::kAbs || expr.op == Op::kSqrt;
  }
  return traits;
}

// The terms that make `expr` zero or infinite by being zero.
ExprList ZerosOf(const ExprPool& exprs, const Expr& expr) {
  if (expr.op == Op::kMul || expr.op == Op::kDiv || expr.op == Op::kNeg ||
      expr.op == Op::kAbs || expr.op == Op::kExpm1 || expr.op == Op::kMin ||
      expr.op == Op::kMinimum) {
    return expr.operands;
  }
  if (expr.op != Op::kSub) return {};
  for (ExprId x : expr.operands) {
    if (IsClampedExp(exprs, exprs[x])) x = exprs[x].operands[2];
    if (exprs[x].op == Op::kExp) return exprs[x].operands;
  }
  return {};
}

// The sensitive terms of `roots`, given some that are.
std::vector<ExprId> SensitiveIn(const ExprPool& exprs,
                                const std::vector<ExprId>& roots,
                                const ExprSet& sums,
                                std::vector<ExprId> seeds) {
  const auto use = [&](ExprId id) {
    if (MagnifiesRounding(exprs[id])) {
      absl::c_copy(exprs[id].operands, std::back_inserter(seeds));
    }
  };
  for (const ExprId root : roots) use(root);
  ExprSet divisors;  // And their factors.
  const std::vector<ExprId> order = exprs.PostOrder(roots);
  TraitsByTerm traits;
  for (const ExprId id : order) traits.emplace(id, TraitsOf(exprs, id, traits));
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Expr& expr = exprs[*id];
    const size_t first = IsClampedExp(exprs, expr) ? 1 : 0;
    for (size_t i = first; i < expr.operands.size(); ++i) use(expr.operands[i]);
    if (sums.contains(*id)) seeds.push_back(*id);
    if (expr.op == Op::kDiv) divisors.insert(expr.operands[1]);
    if (!divisors.contains(*id)) continue;
    if (traits.at(*id).may_cancel) {
      seeds.push_back(*id);
    } else {
      for (const ExprId x : ZerosOf(exprs, expr)) divisors.insert(x);
    }
  }
  return exprs.PostOrder(seeds);
}

// The locals that are copied from an argument and back to it, as register
// promotion does around a time loop.
DataSet StandInsForArguments(const Graph& graph) {
  absl::flat_hash_set<std::pair<DataId, DataId>> copies;
  DataSet stand_ins;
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

bool Jumps(const Expr& expr) {
  return MagnifiesRounding(expr) &&
         (expr.op == Op::kCast || expr.op == Op::kFloor ||
          expr.op == Op::kCeil || expr.op == Op::kRound ||
          expr.op == Op::kFmod || IsComparison(expr.op));
}

// The arguments, and their stand-ins, whose bits decide a jump in a later trip
// of a loop or in a later call.
DataSet CarriedArguments(const Graph& graph, const DataSet& stand_ins,
                         const ExprSet& sums) {
  const ValueFlow flow(graph);
  std::vector<ExprId> jumps;
  for (const ExprId id : flow.terms()) {
    if (Jumps(graph.exprs()[id]) || sums.contains(id)) jumps.push_back(id);
  }
  const auto is_argument = [&](DataId id) {
    return graph.data(id).storage == Storage::kArgument ||
           stand_ins.contains(id);
  };
  const DataSet inexact = flow.BehindExponentials();
  DataSet carried = flow.Sources(std::move(jumps), [&](DataId id) {
    return is_argument(id) && inexact.contains(id);
  });
  absl::erase_if(carried, [&](DataId id) { return !is_argument(id); });
  return carried;
}

// Walks backwards, with the containers whose bits matter later.
struct Analysis {
  explicit Analysis(const Graph& analysed) : graph(analysed) {
    RoundingSums rounding = FindRoundingSums(graph);
    found.rounding_sums = std::move(rounding.sums);
    found.exprs = TermsOfCalls(graph);
    const DataSet stand_ins = StandInsForArguments(graph);
    // What a later trip of some loop may read; this grows from sweep to sweep.
    DataSet carried = CarriedArguments(graph, stand_ins, found.rounding_sums);
    carried.merge(rounding.totals);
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
      const std::optional<DataId> own = RiskOfGuard(graph, *node);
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
        found.exprs.insert(id);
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
        found.stores.insert(&store);
      }
    }
    for (const ExprId id :
         SensitiveIn(graph.exprs(), roots, found.rounding_sums, seeds)) {
      found.exprs.insert(id);
      const Expr& expr = graph.exprs()[id];
      if (expr.op == Op::kLoad) needed.insert(expr.data());
    }
  }

  const Graph& graph;
  Sensitivity found;
};

}  // namespace

bool MagnifiesRounding(const Expr& expr) {
  switch (expr.op) {
    case Op::kCast:
      return expr.type != DataType::kFloat64;
    case Op::kPow:
    case Op::kSqrt:
    case Op::kLog:
    case Op::kLog10:
    case Op::kFloor:
    case Op::kCeil:
    case Op::kRound:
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

Sensitivity SensitivityOf(const Graph& graph) { return Analysis(graph).found; }

// Each sweep takes two walks. Four more find the calls, the rounding sums and
// what is carried.
Work WorkOfSensitivity(const Census& c) {
  return Each(kMaxSweeps, Walks(2, c)) + Walks(4, c);
}

}  // namespace mechfuse
