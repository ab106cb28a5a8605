#include "mechfuse/codegen/common/speculation.h"

#include <iterator>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

const Store* RiskStore(const Tasklet& quick, DataId risk) {
  const Store* last = nullptr;
  for (const Store& store : quick.stores) {
    if (store.target.data == risk) last = &store;
  }
  return last != nullptr && !last->accumulates ? last : nullptr;
}

// Whether `risk` fails the guard unless its condition holds.
bool IsTest(const ExprPool& exprs, const Expr& risk) {
  if (risk.op != Op::kSelect) return false;
  const std::optional<Value> otherwise = exprs.AsConstant(risk.operands[2]);
  return otherwise && otherwise->real() >= kRiskLimit;
}

bool IsSquarePlus(const Expr& expr) {
  return expr.op == Op::kMulAdd && expr.operands[0] == expr.operands[1];
}

bool IsPositiveConstant(const Expr& expr) {
  return expr.op == Op::kConstant && expr.constant().real() > 0;
}

// Whether `risk` is a muladd whose product cannot be negative: a square, or a
// sum of squares times a constant.
bool OnlyAdds(const ExprPool& exprs, const Expr& risk) {
  if (risk.op != Op::kMulAdd || IsSquarePlus(risk)) return IsSquarePlus(risk);
  const Expr* sum = &exprs[risk.operands[0]];
  while (IsSquarePlus(*sum)) sum = &exprs[sum->operands[2]];
  return IsPositiveConstant(*sum) &&
         IsPositiveConstant(exprs[risk.operands[1]]);
}

// The scalars that `tasklet` sets with no regard to what they held.
absl::flat_hash_set<DataId> Overwritten(const ExprPool& exprs,
                                        const Tasklet& tasklet) {
  absl::flat_hash_set<DataId> scalars;
  for (const Store& store : tasklet.stores) {
    if (store.target.indices.empty() && !store.accumulates) {
      scalars.insert(store.target.data);
    }
  }
  for (const ExprId id : exprs.PostOrder(Roots(tasklet))) {
    if (exprs[id].op == Op::kLoad) scalars.erase(exprs[id].data());
  }
  return scalars;
}

}  // namespace

std::vector<ExprId> Conjuncts(const ExprPool& exprs, ExprId condition) {
  std::vector<ExprId> conjuncts;
  absl::flat_hash_set<ExprId> seen;
  for (std::vector<ExprId> open = {condition}; !open.empty();) {
    const ExprId id = open.back();
    open.pop_back();
    if (!seen.insert(id).second) continue;
    const Expr& expr = exprs[id];
    if (expr.op == Op::kAnd) {
      open.insert(open.end(), expr.operands.begin(), expr.operands.end());
    } else {
      conjuncts.push_back(id);
    }
  }
  return conjuncts;
}

std::optional<Speculation> SpeculationOf(const Graph& graph,
                                         const Tasklet& quick,
                                         const Node& next) {
  const ExprPool& exprs = graph.exprs();
  const std::optional<DataId> tested = RiskOfGuard(graph, next);
  const auto* branch = next.As<Branch>();
  if (!tested || branch->then_body.empty()) return std::nullopt;
  const auto* plain = branch->then_body.front().As<Tasklet>();
  const Store* risk = RiskStore(quick, *tested);
  if (plain == nullptr || risk == nullptr) return std::nullopt;

  Speculation speculation{risk, plain};
  const absl::flat_hash_set<DataId> overwritten = Overwritten(exprs, *plain);
  for (const Store& store : quick.stores) {
    if (&store == risk || overwritten.contains(store.target.data)) continue;
    speculation.kept.push_back(store.value);
    absl::c_copy(store.target.indices, std::back_inserter(speculation.kept));
  }
  absl::flat_hash_set<ExprId> entered;
  for (const ExprId id : exprs.PostOrder(Roots(quick))) {
    const Expr& expr = exprs[id];
    // A wrong index would fault before the test is looked at.
    if (expr.op == Op::kLoad) speculation.kept.push_back(id);
    if (IsExponential(expr.op) || absl::c_any_of(expr.operands, [&](ExprId x) {
          return entered.contains(x);
        })) {
      entered.insert(id);
    }
  }
  for (const Expr* rest = &exprs[risk->value];;) {
    if (IsTest(exprs, *rest)) {
      absl::c_copy(Conjuncts(exprs, rest->operands[0]),
                   std::back_inserter(speculation.tests));
      rest = &exprs[rest->operands[1]];
    } else if (OnlyAdds(exprs, *rest)) {
      rest = &exprs[rest->operands[2]];
    } else {
      break;
    }
  }
  std::erase_if(speculation.tests,
                [&](ExprId id) { return entered.contains(id); });
  return speculation;
}

}  // namespace mechfuse
