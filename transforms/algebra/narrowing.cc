#include <cmath>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// Products of two such constants are normal numbers in float32.
bool FitsFloat32(double constant) {
  return constant == 0 ||
         (std::abs(constant) > 1e-18 && std::abs(constant) < 1e18);
}

std::vector<ExprId> Increments(const Formulas& formulas,
                               const ExprSet& states) {
  absl::flat_hash_map<ExprId, int> uses;
  ExprSet with_exponential;
  ExprSet unfit;
  for (const ExprId id : formulas.Order()) {
    const Expr& expr = formulas[id];
    if (!FitsFloat32(formulas.Constant(id).value_or(0))) unfit.insert(id);
    if (formulas.IsExact(id) || formulas.IsInvariant(id)) continue;
    if (IsExponential(expr.op)) with_exponential.insert(id);
    for (const ExprId operand : expr.operands) {
      ++uses[operand];
      if (with_exponential.contains(operand)) with_exponential.insert(id);
      if (unfit.contains(operand)) unfit.insert(id);
    }
  }
  std::vector<ExprId> increments;
  for (const ExprId id : formulas.results()) {
    const Expr& sum = formulas[id];
    if (sum.op != Op::kAdd && sum.op != Op::kSub) continue;
    for (const int i : {0, 1}) {
      const ExprId state = sum.operands[i];
      const ExprId increment = sum.operands[1 - i];
      // A total, unlike a state, is used by its own sum alone.
      if (states.contains(state) && uses[state] > 1 &&
          with_exponential.contains(increment) && !unfit.contains(increment)) {
        increments.push_back(increment);
      }
    }
  }
  return increments;
}

// The terms that must keep float64's precision, with all that they need.
std::vector<ExprId> WideTerms(Formulas& formulas, const ExprSet& states) {
  const Assumptions& assumed = formulas.assumed();
  std::vector<ExprId> roots = assumed.conditions;
  for (const auto& limit : assumed.limits) roots.push_back(limit.value);
  // The two sides of these selects meet, so that it matters little which is
  // taken.
  ExprSet seamless;
  for (const auto& floor : assumed.floors) {
    const Expr& select = formulas[floor.value];
    if (select.op == Op::kSelect) seamless.insert(select.operands[0]);
  }
  const ExprSet systems = formulas.LinearSystems();
  // Such as `t - t0`, of which float32 would leave few digits.
  const auto is_input = [&](ExprId id) {
    return (formulas.IsExact(id) || formulas.IsInvariant(id)) &&
           !formulas.Constant(id) && !states.contains(id);
  };
  for (const ExprId id : formulas.Order()) {
    const bool is_sum =
        formulas[id].op == Op::kAdd || formulas[id].op == Op::kSub;
    if (systems.contains(id) ||
        (is_sum && absl::c_all_of(formulas[id].operands, is_input)) ||
        (IsComparison(formulas[id].op) && !seamless.contains(id))) {
      roots.push_back(id);
    }
  }
  return formulas.Order(roots);
}

// A float64 sum may cancel what it shares with an increment. Without an
// exponential in it, that costs little to keep in float64.
std::vector<ExprId> CheapSharedTerms(const Formulas& formulas,
                                     const ExprSet& narrow) {
  ExprSet costly;
  std::vector<ExprId> roots;
  for (const ExprId id : formulas.Order()) {
    const Expr& expr = formulas[id];
    if (!narrow.contains(id)) {
      for (const ExprId x : expr.operands) {
        if (narrow.contains(x) && !costly.contains(x)) roots.push_back(x);
      }
    } else if (IsFunction(expr.op) ||
               absl::c_any_of(expr.operands,
                              [&](ExprId x) { return costly.contains(x); })) {
      costly.insert(id);
    }
  }
  return formulas.Order(roots);
}

}  // namespace

bool NarrowRates(Formulas& formulas, const ExprSet& states) {
  ExprSet narrow;
  for (const ExprId id : formulas.Order(Increments(formulas, states))) {
    if (!formulas.IsExact(id) && !formulas.IsInvariant(id)) narrow.insert(id);
  }
  for (const ExprId id : WideTerms(formulas, states)) narrow.erase(id);
  for (const ExprId id : formulas.results()) {
    const ExprList& operands = formulas[id].operands;
    if (absl::c_any_of(operands,
                       [&](ExprId x) { return states.contains(x); })) {
      narrow.erase(id);
    }
  }
  for (const ExprId id : CheapSharedTerms(formulas, narrow)) narrow.erase(id);
  if (narrow.empty()) return false;

  const auto as = [&](DataType type, ExprId id) {
    return IsFloat(formulas[id].type) ? formulas.Cast(type, id) : id;
  };
  formulas.Rewrite([&](ExprId original, ExprId rebuilt) {
    const DataType type =
        narrow.contains(original) ? DataType::kFloat32 : DataType::kFloat64;
    ExprList operands = formulas[rebuilt].operands;
    for (ExprId& operand : operands) operand = as(type, operand);
    return formulas.Make(formulas[rebuilt].op, operands);
  });
  for (ExprId& id : formulas.results()) id = as(DataType::kFloat64, id);
  return true;
}

}  // namespace mechfuse
