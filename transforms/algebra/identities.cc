#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/slope.h"
#include "mechfuse/transforms/algebra/steps.h"
#include "mechfuse/transforms/analysis/sensitivity.h"

namespace mechfuse {
namespace {

// A comparison of so few operations is repeated rather than guarded.
constexpr int kMaxRepeatedOperations = 16;
// Sides of a comparison that differ by this fraction differ in strict mode too.
constexpr double kMargin = 0x1p-30;
// A test for a smaller magnitude marks a special case, not a piece of a curve.
constexpr double kMaxSpecialWidth = 1e-3;
constexpr double kMinSpecialWidth = 1e-12;
// Beyond this, log(k) would carry more rounding than a result may.
constexpr double kMaxSplitLogarithm = 32;

using Rewritten = std::optional<ExprId>;

// The factors of divisors.
ExprSet Divisors(const Formulas& formulas) {
  const std::vector<ExprId> order = formulas.Order();
  ExprSet divisors;
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Expr& expr = formulas[*id];
    if (expr.op == Op::kDiv) divisors.insert(expr.operands[1]);
    if (divisors.contains(*id) &&
        (expr.op == Op::kMul || expr.op == Op::kNeg)) {
      divisors.insert(expr.operands.begin(), expr.operands.end());
    }
  }
  return divisors;
}

void AssumeApart(Formulas& f, ExprId a, ExprId b) {
  if (f.Constant(a)) std::swap(a, b);
  const std::optional<double> constant = f.Constant(b);
  if (constant == 0 && f[a].op == Op::kLog) {
    return AssumeApart(f, f[a].operands[0], f.Real(1));
  }
  // The margin of a larger bound is far above the rounding of ordinary terms.
  if (std::abs(constant.value_or(0)) < 1) {
    f.assumed().compared.insert(f.assumed().compared.end(), {a, b});
  }
  if (constant == 0) return f.assumed().divisors.push_back(a);
  const ExprId margin =
      constant ? f.Real(kMargin * std::abs(*constant))
               : f.Make(Op::kMul, {f.Real(kMargin), f.Make(Op::kAbs, {b})});
  f.assumed().conditions.push_back(
      f.Make(Op::kGt, {f.Make(Op::kAbs, {f.Make(Op::kSub, {a, b})}), margin}));
}

class Identities {
 public:
  Identities(Formulas& formulas, DataType precision)
      : f_(formulas), precision_(precision), divisors_(Divisors(formulas)) {}

  ExprId Apply(ExprId original, ExprId id) {
    CountOperations(original);
    if (IsComparison(f_[id].op)) return Comparison(original, id);
    if (f_.IsInvariant(id)) return id;
    if (absl::c_any_of(f_[id].operands,
                       [&](ExprId x) { return with_trap_.contains(x); })) {
      with_trap_.insert(id);
    }
    return Simplified(original, id).value_or(id);
  }

 private:
  void CountOperations(ExprId id) {
    const Expr& expr = f_[id];
    int count = IsFunction(expr.op) ? kMaxRepeatedOperations : 1;
    for (const ExprId x : expr.operands) count += operations_[x];
    operations_[id] = std::min(count, kMaxRepeatedOperations + 1);
  }

  // Its operands are exact where only special cases have gone from them.
  ExprId Comparison(ExprId original, ExprId rebuilt) {
    const bool has_the_bits = absl::c_all_of(
        f_[rebuilt].operands, [&](ExprId x) { return f_.IsExact(x); });
    if (!has_the_bits && operations_.at(original) > kMaxRepeatedOperations) {
      return rebuilt;
    }
    const ExprId kept = has_the_bits ? rebuilt : original;
    f_.MarkExact(kept);
    rebuilt_tests_[kept] = rebuilt;
    return kept;
  }

  // The condition of `select`, in the terms of its rewritten sides.
  const Expr& TestOf(const Expr& select) const {
    const auto found = rebuilt_tests_.find(select.operands[0]);
    return f_[found == rebuilt_tests_.end() ? select.operands[0]
                                            : found->second];
  }

  Rewritten Simplified(ExprId original, ExprId id) {
    const Expr& expr = f_[id];
    const bool divides = divisors_.contains(original);
    switch (expr.op) {
      case Op::kSelect:
        if (IsClampedExp(f_.exprs(), f_[original])) return expr.operands[2];
        if (const Rewritten clamp = AsClamp(expr)) return clamp;
        return WithoutSpecialCase(expr);
      case Op::kExp:
        return f_.Make(Op::kExp, {Unclamped(f_.exprs(), expr.operands[0])});
      case Op::kExpm1:
        return divides ? Trap(Unclamped(f_.exprs(), expr.operands[0]))
                       : Rewritten();
      case Op::kPow:
        return Power(expr.operands[0], expr.operands[1]);
      case Op::kLog:
        return Logarithm(expr.operands[0]);
      case Op::kDiv:
        return SlopeOf(
            f_.exprs(), id,
            {[&](Op op, ExprList xs) { return f_.Make(op, std::move(xs)); },
             [&](ExprId x) { return f_.IsExact(x); }, f_.Real(0), f_.Real(1)});
      case Op::kAdd:
      case Op::kSub:
        return Sum(*f_.Summands(id), divides);
      default:
        return std::nullopt;
    }
  }

  ExprId Signed(Summand term) {
    return term.negative ? f_.Make(Op::kNeg, {term.id}) : term.id;
  }

  // expm1(x), in a form whose zero can cancel that of a numerator.
  ExprId Trap(ExprId x) {
    const ExprId trap = f_.Make(Op::kDiv, {x, f_.Make(Op::kExprelr, {x})});
    with_trap_.insert(trap);
    return trap;
  }

  // It has no jump, and so needs no margin.
  Rewritten AsClamp(const Expr& select) {
    const Expr& test = TestOf(select);
    if (!IsOrdering(test.op)) return std::nullopt;
    const ExprId yes = select.operands[1];
    const ExprId no = select.operands[2];
    const bool in_order = test.operands == ExprList{yes, no};
    if (!in_order && test.operands != ExprList{no, yes}) return std::nullopt;
    const bool is_less = test.op == Op::kLt || test.op == Op::kLe;
    return f_.Make(is_less == in_order ? Op::kMin : Op::kMax, {yes, no});
  }

  Rewritten WithoutSpecialCase(const Expr& select) {
    const Expr& test = TestOf(select);
    if (!IsComparison(test.op) || f_.IsInvariant(select.operands[0]) ||
        f_[test.operands[0]].type != DataType::kFloat64) {
      return std::nullopt;
    }
    const ExprId x = test.operands[0];
    const ExprId bound = test.operands[1];
    const bool is_rare =
        test.op == Op::kEq || test.op == Op::kLt || test.op == Op::kLe;
    const ExprId special = select.operands[is_rare ? 1 : 2];
    const ExprId ordinary = select.operands[is_rare ? 2 : 1];
    const bool avoids_trap =
        with_trap_.contains(ordinary) && !with_trap_.contains(special);
    if (test.op == Op::kEq || test.op == Op::kNe) {
      if (ordinary != x && !avoids_trap) return std::nullopt;
      if (!f_.IsExact(select.operands[0])) {
        AssumeApart(f_, x, bound);
        return ordinary;
      }
      const ExprId differ = f_.Make(Op::kNe, f_[select.operands[0]].operands);
      f_.MarkExact(differ);
      f_.assumed().conditions.push_back(differ);
      return ordinary;
    }
    const double width = f_.Constant(bound).value_or(0);
    if (!avoids_trap || f_[x].op != Op::kAbs || !(width > 0) ||
        width > kMaxSpecialWidth) {
      return std::nullopt;
    }
    f_.assumed().conditions.push_back(
        f_.Make(Op::kGt, {x, f_.Real(2 * width + kMinSpecialWidth)}));
    return ordinary;
  }

  // A base that is not positive makes a NaN or an Inf, which the guard sees.
  Rewritten Power(ExprId base, ExprId exponent) {
    if (IsWholePower(f_.Constant(exponent))) return std::nullopt;
    return f_.Make(Op::kExp, {f_.Make(Op::kMul, {exponent, Logarithm(base)})});
  }

  ExprId Logarithm(ExprId x) {
    if (const std::optional<double> constant = f_.Constant(x)) {
      return f_.Real(std::log(*constant));
    }
    const Expr& expr = f_[x];
    if (expr.op == Op::kDiv) {
      const double of_numerator =
          std::log(f_.Constant(expr.operands[0]).value_or(0));
      if (std::abs(of_numerator) <= kMaxSplitLogarithm) {
        return f_.Make(Op::kSub, {f_.Real(of_numerator),
                                  f_.Make(Op::kLog, {expr.operands[1]})});
      }
    }
    return f_.Make(Op::kLog, {x});
  }

  Rewritten Sum(const std::array<Summand, 2>& terms, bool divides) {
    for (const int i : {0, 1}) {
      const Summand term = terms[i];
      const Summand other = terms[1 - i];
      const Expr& expr = f_[term.id];
      if (expr.op == Op::kExp && f_.Constant(other.id) == 1 &&
          term.negative != other.negative) {
        if (divides) {
          const ExprId trap = Signed({Trap(expr.operands[0]), term.negative});
          with_trap_.insert(trap);
          return trap;
        }
        if (precision_ == DataType::kFloat32) {
          return Signed({f_.Make(Op::kExpm1, expr.operands), term.negative});
        }
      }
      if (expr.op != Op::kMul || term.negative) continue;
      for (const int k : {0, 1}) {
        if (const Rewritten step =
                AsIncrement(expr.operands[k], expr.operands[1 - k], other)) {
          return step;
        }
      }
    }
    return std::nullopt;
  }

  // distance*ratio + shift, if `distance` is x - shift.
  Rewritten AsIncrement(ExprId distance, ExprId ratio, Summand shift) {
    const auto terms = f_.Summands(distance);
    if (!terms || !absl::c_linear_search(*terms, -shift)) return std::nullopt;
    const Rewritten excess = LessOne(ratio);
    if (!excess) return std::nullopt;
    const Summand x = (*terms)[(*terms)[1] == -shift ? 0 : 1];
    return f_.Make(Op::kAdd,
                   {Signed(x), f_.Make(Op::kMul, {distance, *excess})});
  }

  // (c + z)/(c - z) - 1.
  Rewritten LessOne(ExprId ratio) {
    const Expr& expr = f_[ratio];
    if (expr.op != Op::kDiv) return std::nullopt;
    const auto above = f_.Summands(expr.operands[0]);
    const auto below = f_.Summands(expr.operands[1]);
    if (!above || !below) return std::nullopt;
    for (const int i : {0, 1}) {
      const Summand z = (*above)[1 - i];
      if (f_.Constant((*above)[i].id) && !f_.Constant(z.id) &&
          absl::c_linear_search(*below, (*above)[i]) &&
          absl::c_linear_search(*below, -z)) {
        const ExprId twice = f_.Make(Op::kMul, {f_.Real(2), Signed(z)});
        return f_.Make(Op::kDiv, {twice, expr.operands[1]});
      }
    }
    return std::nullopt;
  }

  Formulas& f_;
  const DataType precision_;
  const ExprSet divisors_;
  ExprSet with_trap_;
  absl::flat_hash_map<ExprId, int> operations_;  // Of the source's terms.
  absl::flat_hash_map<ExprId, ExprId> rebuilt_tests_;
};

}  // namespace

void ApplyIdentities(Formulas& formulas, DataType precision) {
  Identities identities(formulas, precision);
  formulas.Rewrite([&](ExprId original, ExprId rebuilt) {
    return identities.Apply(original, rebuilt);
  });
  const std::vector<ExprId>& conditions = formulas.assumed().conditions;
  const ExprSet of_guard(conditions.begin(), conditions.end());
  ExprSet of_results;
  for (const ExprId id : formulas.Order(formulas.results())) {
    of_results.insert(id);
  }
  for (const ExprId id : formulas.Order()) {
    const Expr& expr = formulas[id];
    if (IsComparison(expr.op) && !formulas.IsExact(id) &&
        (of_results.contains(id) || !of_guard.contains(id))) {
      AssumeApart(formulas, expr.operands[0], expr.operands[1]);
    }
  }
}

bool IsWholePower(std::optional<double> exponent) {
  return exponent && *exponent == std::floor(*exponent) &&
         std::abs(*exponent) <= kMaxWholePower;
}

}  // namespace mechfuse
