#include "mechfuse/transforms/algebra/range_guard.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/algebra/interval.h"
#include "mechfuse/transforms/analysis/fallback.h"

namespace mechfuse {
namespace {

// A factor from outside is tested against the first of these. Other values are
// tested against the second, if their intervals go beyond what is safe.
constexpr double kModerate = 1e25;
constexpr double kLarge = 1e100;
static_assert(kLarge * kLarge <= kRiskLimit);
constexpr double kSafe = 1e300;
constexpr double kSafeExponential = 1e150;
constexpr double kLeastDivisor = 1e-120;
// Of the size of its terms, what a sum that divides must keep.
constexpr double kLeastRemainder = 1.0 / 64;

using Ranges = absl::flat_hash_map<ExprId, Interval>;

bool IsSum(Op op) { return op == Op::kAdd || op == Op::kSub; }

bool Scales(Op op) {
  return op == Op::kMul || op == Op::kDiv || op == Op::kMulAdd;
}

// Whether an Inf or a NaN among its operands shows in its value, or is unused.
bool Propagates(Op op) {
  return IsSum(op) || op == Op::kMul || op == Op::kMulAdd || op == Op::kNeg ||
         op == Op::kAbs || op == Op::kSelect || op == Op::kCast;
}

// The tests, kept apart by whether they can be hoisted.
class Tests {
 public:
  explicit Tests(Formulas& formulas) : f_(formulas) {}

  void Require(ExprId condition) {
    if (!seen_.insert(condition).second) return;
    std::optional<ExprId>& all = PartOf(condition).conditions;
    all = all ? f_.Make(Op::kAnd, {*all, condition}) : condition;
  }

  // A sum of squares bounds each value for one operation, and keeps a NaN.
  void RequireModerate(ExprId id) { PartOf(id).moderate.push_back(id); }
  void RequireAtMostLarge(ExprId id) { PartOf(id).large.push_back(id); }

  ExprId Risk() { return RiskOf(varying_, RiskOf(invariant_, f_.Real(1))); }

 private:
  struct Part {
    std::optional<ExprId> conditions;
    std::vector<ExprId> moderate;
    std::vector<ExprId> large;
  };

  Part& PartOf(ExprId id) { return f_.IsInvariant(id) ? invariant_ : varying_; }

  ExprId PlusSquares(ExprId sum, const std::vector<ExprId>& values) {
    for (const ExprId x : values) sum = f_.Make(Op::kMulAdd, {x, x, sum});
    return sum;
  }

  // Sums start at 1, as subnormal ones would be slow.
  ExprId RiskOf(const Part& part, ExprId risk) {
    if (!part.moderate.empty()) {
      risk = f_.Make(Op::kMulAdd,
                     {PlusSquares(f_.Real(1), part.moderate),
                      f_.Real(kRiskLimit / (kModerate * kModerate)), risk});
    }
    risk = PlusSquares(risk, part.large);
    if (!part.conditions) return risk;
    return f_.Make(Op::kSelect, {*part.conditions, risk, f_.Real(kRiskLimit)});
  }

  Formulas& f_;
  ExprSet seen_;
  Part invariant_;
  Part varying_;
};

class Guard {
 public:
  Guard(const Graph& graph, Formulas& formulas, const ExprSet& source)
      : graph_(graph),
        f_(formulas),
        source_(source),
        all_(formulas.exprs().PostOrder(formulas.Roots())),
        order_(formulas.Order()),
        tests_(formulas) {}

  ExprId Risk() {
    TakeAssumptions();
    BoundFactors();
    FindSumsThatDivide();
    AssumeSigns();
    const ExprSet live(order_.begin(), order_.end());
    for (const ExprId id : all_) {
      const bool is_new = live.contains(id) && !f_.IsExact(id);
      if (is_new) ProtectOperands(f_[id]);
      ranges_[id] = Evaluate(id, ranges_, is_new ? kLeastDivisor : 0);
      if (is_new) Protect(id);
    }
    for (const ExprId id : f_.results()) Bound(id, kSafe);
    for (const ExprId id : f_.assumed().nonzero) KeepFromZero(id);
    return tests_.Risk();
  }

 private:
  Interval Evaluate(ExprId id, const Ranges& ranges,
                    double least_divisor) const {
    const Expr& expr = f_[id];
    if (!IsFloat(expr.type)) return {};
    if (const std::optional<double> constant = f_.Constant(id)) {
      return std::isnan(*constant) ? Interval()
                                   : Interval{*constant, *constant};
    }
    absl::InlinedVector<Interval, 3> operands;
    for (const ExprId x : expr.operands) operands.push_back(ranges.at(x));
    const Interval range =
        expr.op == Op::kMul && expr.operands[0] == expr.operands[1]
            ? Squared(operands[0])
            : RangeOf(expr.op, operands, least_divisor);
    const auto fact = facts_.find(id);
    return fact == facts_.end() ? range : range.Within(fact->second);
  }

  void Know(ExprId id, const Interval& range) {
    facts_[id] = facts_[id].Within(range);
  }

  void TakeAssumptions() {
    const Assumptions& assumed = f_.assumed();
    for (const ExprId id : assumed.conditions) tests_.Require(id);
    for (const auto& [id, limit] : assumed.limits) {
      tests_.Require(
          f_.Make(Op::kLe, {f_.Make(Op::kAbs, {id}), f_.Real(limit)}));
      Know(id, {-limit, limit});
    }
    for (const auto& [id, floor] : assumed.floors) {
      Know(id, {floor, HUGE_VAL});
      positive_.insert(id);
    }
  }

  // The invariant terms of a sum that is a factor cost nothing to test.
  void BoundFactors() {
    ExprSet summands;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Expr& expr = f_[*id];
      const bool is_factor = factors_.contains(*id);
      const bool is_summand = summands.contains(*id);
      if (f_.IsExact(*id)) {
        if ((is_factor || (is_summand && f_.IsInvariant(*id))) &&
            IsFloat(expr.type) && !f_.Constant(*id) &&
            facts_[*id].Largest() > kModerate) {
          tests_.RequireModerate(*id);
          Know(*id, {-kModerate, kModerate});
        }
      } else if (Scales(expr.op)) {
        factors_.insert(expr.operands.begin(), expr.operands.end());
      } else if ((is_factor || is_summand) && Propagates(expr.op)) {
        summands.insert(expr.operands.begin(), expr.operands.end());
      }
    }
  }

  // The sums of which divisors are products, and likewise for the operands of
  // logarithms and for what is compared with zero.
  void FindSumsThatDivide() {
    ExprSet delicate(f_.assumed().nonzero.begin(), f_.assumed().nonzero.end());
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Expr& expr = f_[*id];
      if (f_.IsExact(*id) || positive_.contains(*id)) continue;
      if (expr.op == Op::kDiv || expr.op == Op::kLog) {
        delicate.insert(expr.operands.back());
      }
      if (!delicate.contains(*id) || !IsFloat(expr.type)) continue;
      if (IsSum(expr.op) || expr.op == Op::kMulAdd) {
        if (!HasTheBitsOfTheSource(*id)) dividing_sums_.insert(*id);
      } else if (expr.op != Op::kExp) {
        delicate.insert(expr.operands.begin(), expr.operands.end());
      }
    }
  }

  bool HasTheBitsOfTheSource(ExprId id) const {
    return source_.contains(id) &&
           absl::c_all_of(f_[id].operands,
                          [&](ExprId x) { return f_.IsExact(x); });
  }

  bool MayCancel(ExprId sum, const Ranges& ranges) const {
    const Expr& expr = f_[sum];
    int signs = expr.op == Op::kSub ? -1 : 1;
    for (const ExprId x : expr.operands) signs *= ranges.at(x).Sign();
    return signs <= 0;
  }

  // Time steps, time constants and rate factors hardly ever are negative. A
  // wrong guess costs time, and never a result.
  bool IsLikelyPositive(ExprId id) const {
    if (f_[id].op != Op::kLoad || !IsFloat(f_[id].type)) return false;
    const std::optional<double> usual =
        graph_.data(f_[id].data()).default_value;
    if (usual > 0) return true;
    return factors_.contains(id) && (usual ? usual == 0 : f_.IsInvariant(id));
  }

  // One test of an input's sign can spare those of several sums.
  void AssumeSigns() {
    Ranges known;
    Ranges hoped;
    for (const ExprId id : all_) {
      known[id] = Evaluate(id, known, 0);
      const Interval range = Evaluate(id, hoped, 0);
      hoped[id] = IsLikelyPositive(id) ? range.Within({0, HUGE_VAL}) : range;
    }
    ExprSet needed;
    for (auto id = all_.rbegin(); id != all_.rend(); ++id) {
      const Expr& expr = f_[*id];
      const bool lacks_sign = needed.contains(*id) &&
                              known.at(*id).Sign() == 0 &&
                              hoped.at(*id).Sign() != 0;
      if (lacks_sign && expr.op == Op::kLoad) {
        tests_.Require(f_.Make(Op::kGe, {*id, f_.Real(0, expr.type)}));
        Know(*id, {0, HUGE_VAL});
      } else if (lacks_sign ||
                 (dividing_sums_.contains(*id) && !MayCancel(*id, hoped)) ||
                 (expr.op == Op::kExp && hoped.at(*id).high <= 1)) {
        needed.insert(expr.operands.begin(), expr.operands.end());
      }
    }
  }

  void Bound(ExprId id, double safe) {
    if (!IsFloat(f_[id].type) || f_.IsExact(id) ||
        ranges_.at(id).Largest() <= safe) {
      return;
    }
    tests_.RequireAtMostLarge(id);
    ranges_[id] = ranges_.at(id).Within({-kLarge, kLarge});
  }

  ExprId Magnitude(ExprId id) {
    if (const std::optional<double> constant = f_.Constant(id)) {
      return f_.Real(std::abs(*constant));
    }
    return ranges_.at(id).Sign() > 0 ? id : f_.Make(Op::kAbs, {id});
  }

  // The least magnitude, which an interval around zero cannot tell.
  double Least(ExprId id) const {
    const auto found = least_.find(id);
    return std::max(ranges_.at(id).Smallest(),
                    found == least_.end() ? 0 : found->second);
  }

  void KeepFromZero(ExprId id) {
    if (Least(id) >= kLeastDivisor) return;
    tests_.Require(f_.Make(Op::kGt, {Magnitude(id), f_.Real(kLeastDivisor)}));
    least_[id] = kLeastDivisor;
  }

  void KeepPositive(ExprId id) {
    if (ranges_.at(id).low >= kLeastDivisor) return;
    tests_.Require(f_.Make(Op::kGt, {id, f_.Real(kLeastDivisor)}));
    ranges_[id] = ranges_.at(id).Within({kLeastDivisor, HUGE_VAL});
  }

  void ProtectOperands(const Expr& expr) {
    if (expr.op == Op::kDiv) {
      Bound(expr.operands[1], kSafe);
      KeepFromZero(expr.operands[1]);
    } else if (!Propagates(expr.op)) {
      if (expr.op == Op::kLog) KeepPositive(expr.operands[0]);
      for (const ExprId operand : expr.operands) Bound(operand, kSafe);
    }
  }

  void Protect(ExprId id) {
    const Expr& expr = f_[id];
    if (expr.op == Op::kExp || expr.op == Op::kExpm1) {
      Bound(id, kSafeExponential);
    }
    if (expr.op == Op::kMul) {
      least_[id] = Least(expr.operands[0]) * Least(expr.operands[1]);
    }
    if (!dividing_sums_.contains(id) || !MayCancel(id, ranges_)) return;
    // A product that nothing else uses can join the sum.
    ExprId term = expr.operands.back();
    if (expr.op != Op::kMulAdd && f_[term].op == Op::kMul) {
      term = expr.operands.front();
    }
    const std::optional<double> constant = f_.Constant(term);
    const ExprId least =
        constant
            ? f_.Real(std::abs(*constant) * kLeastRemainder + kLeastDivisor)
            : f_.Make(Op::kMulAdd, {Magnitude(term), f_.Real(kLeastRemainder),
                                    f_.Real(kLeastDivisor)});
    tests_.Require(f_.Make(Op::kGt, {Magnitude(id), least}));
    least_[id] = Least(term) * kLeastRemainder + kLeastDivisor;
  }

  const Graph& graph_;
  Formulas& f_;
  const ExprSet& source_;
  const std::vector<ExprId> all_;  // With what exact terms are made of.
  const std::vector<ExprId> order_;
  Tests tests_;
  Ranges facts_;
  Ranges ranges_;
  ExprSet positive_;
  ExprSet factors_;
  ExprSet dividing_sums_;
  absl::flat_hash_map<ExprId, double> least_;
};

}  // namespace

ExprId RiskOf(const Graph& graph, Formulas& formulas, const ExprSet& source) {
  return Guard(graph, formulas, source).Risk();
}

}  // namespace mechfuse
