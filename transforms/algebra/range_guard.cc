#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/analysis/interval.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/risk.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// Intervals must show values to be within these, or else the values are tested.
struct Safety {
  double any;
  double exponential;
  double least_divisor;
  double least_remainder;  // Of the size of its terms, for a sum that divides.
};
constexpr Safety kFloat64 = {1e300, 1e150, 1e-120, 1.0 / 64};
constexpr Safety kFloat32 = {1e36, HUGE_VAL, 1e-18, 1.0 / 32};

// Larger rates would leave a linear system few correct digits in any mode.
constexpr double kLargestInSystem = 1e8;
// The exponential of a rate magnifies the rate's error, unless it decays.
constexpr double kLargestGrowth = 1e6;
// Of a sum's terms: 256 times what float32 rounds away.
constexpr double kClearMargin = 0x1p-16;
// Of a sum's terms: far more than float64 rounds away.
constexpr double kClearOfZero = 0x1p-40;
// A product above the first has all its digits, and a divisor above the second
// scales no lost digits up into the normal numbers by much.
constexpr double kLeastProduct = 1e-290;
constexpr double kLeastHarmlessDivisor = 1e-3;
constexpr double kLeastWidened = 1e-36;  // Float32 has all its digits there.
constexpr double kLeastInput = 1e-18;
// 2 to this power is 1e100.
constexpr double kLargestExponent = 332;

using Ranges = absl::flat_hash_map<ExprId, Interval>;

bool IsSum(Op op) { return op == Op::kAdd || op == Op::kSub; }

bool IsExp(Op op) { return op == Op::kExp || op == Op::kExp2; }

bool IsExpOrExpm1(Op op) { return IsExp(op) || op == Op::kExpm1; }

bool IsClamp(Op op) { return op == Op::kMin || op == Op::kMax; }

bool Scales(Op op) {
  return op == Op::kMul || op == Op::kDiv || op == Op::kMulAdd;
}

// Whether an Inf or a NaN among its operands shows in its value, or is unused.
bool Propagates(Op op) {
  return IsSum(op) || op == Op::kMul || op == Op::kMulAdd || op == Op::kNeg ||
         op == Op::kAbs || op == Op::kSelect || op == Op::kCast;
}

class Guard {
 public:
  Guard(const Graph& graph, Formulas& formulas, const ExprSet& source,
        absl::Span<const ExprId> states)
      : graph_(graph),
        f_(formulas),
        source_(source),
        states_(states),
        all_(formulas.exprs().PostOrder(formulas.Roots())),
        order_(formulas.Order()),
        systems_(formulas.LinearSystems()),
        tests_(formulas) {}

  ExprId Build() {
    TakeAssumptions();
    BoundFactors();
    FindSumsThatDivide();
    AssumeSigns();
    BoundExponents();
    const ExprSet live(order_.begin(), order_.end());
    for (const ExprId id : all_) {
      const bool is_new = live.contains(id) && !f_.IsExact(id) && !IsPivot(id);
      if (is_new) ProtectOperands(f_[id]);
      ranges_[id] =
          Evaluate(id, ranges_, is_new ? SafetyOf(id).least_divisor : 0);
      if (is_new) Protect(id);
    }
    TestResults();
    TestUnderflows();
    TestWidenings();
    TestFormerDivisors();
    TestFormerFactors();
    return tests_.Sum();
  }

 private:
  const Safety& SafetyOf(ExprId id) const {
    return f_[id].type == DataType::kFloat32 ? kFloat32 : kFloat64;
  }

  ExprId Like(ExprId id, double value) { return f_.Real(value, f_[id].type); }

  // A linear system keeps its form, so only its solution needs a test.
  bool IsPivot(ExprId id) const {
    const Expr& expr = f_[id];
    return expr.op == Op::kDiv && systems_.contains(id) &&
           IsSum(f_[expr.operands[1]].op) && !f_.IsInvariant(id);
  }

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
    Interval range = expr.op == Op::kMul && expr.operands[0] == expr.operands[1]
                         ? Squared(operands[0])
                         : RangeOf(expr.op, operands, least_divisor);
    // A value that overflows stays infinite, whatever it is then scaled by.
    if (range.high > SafetyOf(id).any) range.high = HUGE_VAL;
    if (range.low < -SafetyOf(id).any) range.low = -HUGE_VAL;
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

  // The states that feed nothing but their own increments. Whatever they scale
  // up counts against their own size, so they need no bound.
  ExprSet PrivateStates() const {
    constexpr size_t kMany = SIZE_MAX;
    absl::flat_hash_map<ExprId, size_t> users;
    const auto use = [&](ExprId id, size_t result) {
      size_t& user = users.emplace(id, result).first->second;
      if (user != result) user = kMany;
    };
    const std::vector<ExprId>& results = f_.results();
    for (size_t k = 0; k < results.size(); ++k) use(results[k], k);
    for (auto id = all_.rbegin(); id != all_.rend(); ++id) {
      if (!users.contains(*id)) continue;
      for (const ExprId x : f_[*id].operands) use(x, users.at(*id));
    }
    ExprSet states;
    for (size_t k = 0; k < results.size(); ++k) {
      const Expr& sum = f_[results[k]];
      if (IsSum(sum.op) && absl::c_linear_search(sum.operands, states_[k]) &&
          users.at(states_[k]) == k) {
        states.insert(states_[k]);
      }
    }
    return states;
  }

  // The invariant terms of a sum that is a factor cost nothing to test.
  void BoundFactors() {
    const ExprSet unbounded = PrivateStates();
    ExprSet summands;
    ExprSet narrowed;  // No bound would keep their products within float32.
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Expr& expr = f_[*id];
      const bool is_factor = factors_.contains(*id);
      const bool is_summand = summands.contains(*id);
      const bool is_bounded = f_.IsInvariant(*id)
                                  ? is_factor || is_summand
                                  : is_factor && !systems_.contains(*id) &&
                                        !narrowed.contains(*id) &&
                                        !unbounded.contains(*id);
      if (f_.IsExact(*id)) {
        if (is_bounded && IsFloat(expr.type) && !f_.Constant(*id) &&
            facts_[*id].Largest() > Risk::kModerate) {
          tests_.RequireModerate(*id);
          Know(*id, {-Risk::kModerate, Risk::kModerate});
        }
      } else if (expr.op == Op::kCast && is_factor) {
        if (factors_.insert(expr.operands[0]).second) {
          narrowed.insert(expr.operands[0]);
        }
      } else if (Scales(expr.op)) {
        for (const ExprId x : expr.operands) narrowed.erase(x);
        factors_.insert(expr.operands.begin(), expr.operands.end());
      } else if ((is_factor || is_summand) && Propagates(expr.op)) {
        summands.insert(expr.operands.begin(), expr.operands.end());
      }
    }
  }

  // The sums of which divisors are products, and likewise for the operands of
  // logarithms and comparisons. A clamp stands for the sums whose noise reaches
  // it, as those may well cancel beyond its bound.
  void FindSumsThatDivide() {
    ExprSet delicate(f_.assumed().compared.begin(),
                     f_.assumed().compared.end());
    ExprSet clamped;
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Expr& expr = f_[*id];
      if (f_.IsExact(*id) || positive_.contains(*id) || IsPivot(*id)) continue;
      if (expr.op == Op::kDiv || expr.op == Op::kLog) {
        delicate.insert(expr.operands.back());
      }
      if (!IsFloat(expr.type)) continue;
      if (clamped.contains(*id) && Propagates(expr.op)) {
        clamped.insert(expr.operands.begin(), expr.operands.end());
      } else if (clamped.contains(*id)) {
        delicate.insert(*id);
      }
      if (!delicate.contains(*id)) continue;
      if (IsClamp(expr.op)) {
        dividing_sums_.insert(*id);
        clamped.insert(expr.operands.begin(), expr.operands.end());
      } else if (IsSum(expr.op) || expr.op == Op::kMulAdd) {
        dividing_sums_.insert(*id);
      } else if (!IsExpOrExpm1(expr.op)) {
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
    if (HasTheBitsOfTheSource(sum)) return false;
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
    if (!factors_.contains(id)) return false;
    if (!usual) return f_.IsInvariant(id);
    // One that starts as NaN is set by initialisation, as a temperature factor
    // is.
    return usual == 0 || (std::isnan(*usual) && !stored_.contains(id));
  }

  // Those that are hardly ever zero: a test that excludes zero with their sign
  // costs no more, and may spare the divisor's.
  ExprSet InputsOfFormerDivisors() const {
    const std::vector<ExprId>& divisors = f_.assumed().divisors;
    ExprSet inputs(divisors.begin(), divisors.end());
    absl::erase_if(inputs, [&](ExprId id) { return f_[id].op != Op::kLoad; });
    for (const ExprId id : f_.exprs().PostOrder(divisors)) {
      if (f_[id].op == Op::kLoad &&
          graph_.data(f_[id].data()).default_value > 0) {
        inputs.insert(id);
      }
    }
    return inputs;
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
    const ExprSet nonzero = InputsOfFormerDivisors();
    ExprSet needed;
    for (auto id = all_.rbegin(); id != all_.rend(); ++id) {
      const Expr& expr = f_[*id];
      const bool lacks_sign = needed.contains(*id) &&
                              known.at(*id).Sign() == 0 &&
                              hoped.at(*id).Sign() != 0;
      if (lacks_sign && nonzero.contains(*id)) {
        tests_.Require(f_.Make(Op::kGt, {*id, Like(*id, kLeastInput)}));
        Know(*id, {kLeastInput, HUGE_VAL});
      } else if (lacks_sign && expr.op == Op::kLoad) {
        tests_.Require(f_.Make(Op::kGe, {*id, f_.Real(0, expr.type)}));
        Know(*id, {0, HUGE_VAL});
      } else if (lacks_sign ||
                 (dividing_sums_.contains(*id) && !MayCancel(*id, hoped)) ||
                 (IsExpOrExpm1(expr.op) && hoped.at(*id).high <= 1)) {
        needed.insert(expr.operands.begin(), expr.operands.end());
      }
    }
  }

  // Exponents with slopes that users can set have no range. A test bounds
  // each and its exponential, which back ends then need not clamp.
  void BoundExponents() {
    const ExprSet live(order_.begin(), order_.end());
    Ranges known;
    ExprSet with_exponential;
    for (const ExprId id : all_) {
      const Expr& expr = f_[id];
      known[id] = Evaluate(id, known, 0);
      if (absl::c_any_of(expr.operands, [&](ExprId x) {
            return with_exponential.contains(x);
          })) {
        with_exponential.insert(id);
        continue;
      }
      if (!IsExpOrExpm1(expr.op) || f_.IsInvariant(id)) continue;
      with_exponential.insert(id);
      const ExprId x = expr.operands[0];
      // One that only decays may well be huge.
      if (!live.contains(id) || f_.IsExact(id) ||
          expr.type != DataType::kFloat64 || known.at(x).high < 1e4) {
        continue;
      }
      tests_.Require(f_.Make(
          Op::kLe, {f_.Make(Op::kAbs, {x}), f_.Real(kLargestExponent)}));
      Know(x, {-kLargestExponent, kLargestExponent});
    }
  }

  // The later ones first, since they show those to be finite that they hold.
  void TestResults() {
    const ExprSet results(f_.results().begin(), f_.results().end());
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      if (results.contains(*id) && IsFloat(f_[*id].type) && !f_.IsExact(*id) &&
          !(ranges_.at(*id).Largest() <= SafetyOf(*id).any)) {
        tests_.RequireFiniteResult(*id);
      }
    }
  }

  void Bound(ExprId id, double safe) {
    if (!IsFloat(f_[id].type) || f_.IsExact(id) ||
        ranges_.at(id).Largest() <= safe) {
      return;
    }
    const double bound = tests_.RequireFinite(id);
    ranges_[id] = ranges_.at(id).Within({-bound, bound});
  }

  ExprId Magnitude(ExprId id) {
    if (const std::optional<double> constant = f_.Constant(id)) {
      return Like(id, std::abs(*constant));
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
    const double least = SafetyOf(id).least_divisor;
    if (Least(id) >= least) return;
    tests_.Require(f_.Make(Op::kGt, {Magnitude(id), Like(id, least)}));
    least_[id] = least;
  }

  void KeepPositive(ExprId id) {
    const double least = SafetyOf(id).least_divisor;
    if (ranges_.at(id).low >= least) return;
    tests_.Require(f_.Make(Op::kGt, {id, Like(id, least)}));
    ranges_[id] = ranges_.at(id).Within({least, HUGE_VAL});
  }

  void ProtectOperands(const Expr& expr) {
    if (expr.op == Op::kDiv) {
      Bound(expr.operands[1], SafetyOf(expr.operands[1]).any);
      KeepFromZero(expr.operands[1]);
    } else if (!Propagates(expr.op)) {
      if (expr.op == Op::kLog) KeepPositive(expr.operands[0]);
      for (const ExprId operand : expr.operands) {
        Bound(operand, SafetyOf(operand).any);
      }
    }
  }

  void ProtectExponential(ExprId id, bool of_rate) {
    if (!of_rate && !systems_.contains(id)) {
      return Bound(id, SafetyOf(id).exponential);
    }
    const double limit = of_rate ? kLargestGrowth : kLargestInSystem;
    if (ranges_.at(id).high <= limit) return;
    tests_.Require(f_.Make(Op::kLt, {id, Like(id, limit)}));
    ranges_[id] = ranges_.at(id).Within({-1, limit});
  }

  void Protect(ExprId id) {
    const Expr& expr = f_[id];
    const bool of_rate = absl::c_any_of(
        expr.operands, [&](ExprId x) { return rates_.contains(x); });
    if (IsExpOrExpm1(expr.op)) ProtectExponential(id, of_rate);
    // A term that the guard limits as a shared exponent (it is in `facts_`)
    // does not count as a rate, even if it holds an exponential.
    if (IsExpOrExpm1(expr.op) || positive_.contains(id) ||
        (of_rate && expr.op != Op::kSelect && !IsFunction(expr.op) &&
         !facts_.contains(id))) {
      rates_.insert(id);
    }
    if (expr.op == Op::kMul) {
      least_[id] = Least(expr.operands[0]) * Least(expr.operands[1]);
    }
    if (!IsFloat(expr.type) || positive_.contains(id)) return;
    const bool inherits = absl::c_any_of(
        expr.operands, [&](ExprId x) { return noise_.contains(x); });
    const bool is_sum = IsSum(expr.op) || expr.op == Op::kMulAdd;
    // That costs a division, which only float32's few digits are worth.
    const bool scales_noise = expr.op == Op::kDiv &&
                              expr.type == DataType::kFloat32 &&
                              noise_.contains(expr.operands[0]);
    if (!scales_noise &&
        !(inherits && (Propagates(expr.op) || IsClamp(expr.op))) &&
        !(is_sum && MayCancel(id, ranges_))) {
      return;
    }
    const ExprId noise = IsClamp(expr.op) ? NoiseOfClamp(id) : NoiseFrom(expr);
    noise_[id] = noise;
    if (!dividing_sums_.contains(id)) return;
    if (IsClamp(expr.op)) {
      least_[id] = SafetyOf(id).least_divisor;
      return KeepAbove(id, noise);
    }
    // A lone sum cancels only if its terms are of one size, so either will do.
    // One that is no product leaves the product free to join the sum.
    const bool takes_first =
        IsSum(expr.op) && f_[expr.operands.back()].op == Op::kMul;
    const ExprId term =
        expr.operands[takes_first ? 0 : expr.operands.size() - 1];
    KeepAbove(id, inherits ? noise : Magnitude(term));
    least_[id] =
        Least(term) * SafetyOf(id).least_remainder + SafetyOf(id).least_divisor;
  }

  // What rounding has added to a value is a few ulps of this.
  ExprId Noise(ExprId id) {
    const auto found = noise_.find(id);
    return found == noise_.end() ? Magnitude(id) : found->second;
  }

  ExprId NoiseOfProduct(ExprId a, ExprId b) {
    if (!noise_.contains(a)) std::swap(a, b);
    const ExprId noise = f_.Make(Op::kMul, {Noise(a), Magnitude(b)});
    if (a == b || !noise_.contains(b)) return noise;
    return f_.Make(Op::kMulAdd, {Magnitude(a), Noise(b), noise});
  }

  // An operand that clearly loses adds none.
  ExprId NoiseOfClamp(ExprId id) {
    ExprId noise = Magnitude(id);
    for (const ExprId x : f_[id].operands) {
      if (!noise_.contains(x)) continue;
      const ExprId loses = f_.Make(
          Op::kGt, {f_.Make(Op::kAbs, {f_.Make(Op::kSub, {id, x})}),
                    f_.Make(Op::kMul, {Like(id, kClearMargin), Noise(x)})});
      noise = f_.Make(Op::kSelect,
                      {loses, noise, f_.Make(Op::kAdd, {noise, Noise(x)})});
    }
    return noise;
  }

  ExprId NoiseFrom(const Expr& expr) {
    const ExprId a = expr.operands.front();
    const ExprId b = expr.operands.back();
    switch (expr.op) {
      case Op::kAdd:
      case Op::kSub:
        return f_.Make(Op::kAdd, {Noise(a), Noise(b)});
      case Op::kMul:
        return NoiseOfProduct(a, b);
      case Op::kDiv:
        return f_.Make(Op::kDiv, {Noise(a), Magnitude(b)});
      case Op::kMulAdd:
        return f_.Make(Op::kAdd,
                       {NoiseOfProduct(a, expr.operands[1]), Noise(b)});
      case Op::kSelect:
        return f_.Make(Op::kSelect, {a, Noise(expr.operands[1]), Noise(b)});
      default:
        return f_.Cast(expr.type, Noise(a));
    }
  }

  void KeepAbove(ExprId id, ExprId term) {
    const std::optional<double> constant = f_.Constant(term);
    const double tiny = SafetyOf(id).least_divisor;
    const double remainder = SafetyOf(id).least_remainder;
    const ExprId least =
        constant
            ? Like(id, *constant * remainder + tiny)
            : f_.Make(Op::kMulAdd, {term, Like(id, remainder), Like(id, tiny)});
    tests_.Require(f_.Make(Op::kGt, {Magnitude(id), least}));
  }

  // The terms that make a result tiny if they are. The increment of a state is
  // none, as it counts against the state's scale.
  ExprSet ScalesOfResults() const {
    absl::flat_hash_map<ExprId, int> uses;
    for (const ExprId id : order_) {
      for (const ExprId x : f_[id].operands) ++uses[x];
    }
    // A total, unlike a state, is used by its own sum alone.
    const auto is_state = [&](ExprId x) {
      return f_[x].op == Op::kLoad && uses[x] > 1;
    };
    ExprSet scales;
    for (const ExprId id : f_.results()) {
      const Expr& sum = f_[f_[id].op == Op::kNeg ? f_[id].operands[0] : id];
      if (!IsSum(sum.op) || absl::c_none_of(sum.operands, is_state)) {
        scales.insert(id);
      }
    }
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      const Expr& expr = f_[*id];
      if (!scales.contains(*id) || IsExp(expr.op)) continue;
      if (expr.op == Op::kDiv) {
        scales.insert(expr.operands[0]);
      } else {
        scales.insert(expr.operands.begin(), expr.operands.end());
      }
    }
    return scales;
  }

  // (a/b)*(c/d) has become a*c/(b*d), whose numerator may underflow alone.
  void TestUnderflows() {
    const ExprSet scales = ScalesOfResults();
    ExprSet frail;  // These may hold a product that has underflowed.
    const auto is_frail = [&](ExprId x) { return frail.contains(x); };
    const auto is_constant = [&](ExprId x) {
      return f_.Constant(x).has_value();
    };
    for (const ExprId id : order_) {
      const Expr& expr = f_[id];
      if (!scales.contains(id) || expr.type != DataType::kFloat64 ||
          f_.IsExact(id) || HasTheBitsOfTheSource(id) ||
          systems_.contains(id)) {
        continue;
      }
      if (expr.op == Op::kDiv && is_frail(expr.operands[0])) {
        KeepEitherLarge(expr.operands[0], expr.operands[1]);
      }
      for (int i = 0; expr.op == Op::kMul && i < 2; ++i) {
        const ExprId scale = expr.operands[i];
        if (is_frail(expr.operands[1 - i]) && f_.IsInvariant(scale) &&
            ranges_.at(scale).Largest() > Risk::kModerate) {
          tests_.RequireModerate(scale);
        }
      }
      if (Least(id) < kLeastProduct && !IsExp(expr.op) &&
          (absl::c_any_of(expr.operands, is_frail) ||
           (expr.op == Op::kMul &&
            absl::c_none_of(expr.operands, is_constant)))) {
        frail.insert(id);
      }
    }
  }

  // A float32 term underflows long before the float64 one that takes it, and
  // may be scaled up there. The increment of a state is not.
  void TestWidenings() {
    ExprSet increments;
    for (const ExprId id : order_) {
      const Expr& expr = f_[id];
      if (IsSum(expr.op) && absl::c_any_of(expr.operands, [&](ExprId x) {
            return absl::c_linear_search(states_, x);
          })) {
        increments.insert(expr.operands.begin(), expr.operands.end());
      }
    }
    for (const ExprId id : order_) {
      if (f_[id].op != Op::kCast || f_[id].type != DataType::kFloat64 ||
          source_.contains(id) || increments.contains(id)) {
        continue;
      }
      const ExprId narrow = f_[id].operands[0];
      if (f_[narrow].type == DataType::kFloat32 &&
          Least(narrow) < kLeastWidened) {
        tests_.Require(
            f_.Make(Op::kGt, {Magnitude(narrow), Like(narrow, kLeastWidened)}));
      }
    }
  }

  // A numerator of zero is too common to fail on its own.
  void KeepEitherLarge(ExprId numerator, ExprId divisor) {
    if (Least(divisor) >= kLeastHarmlessDivisor) return;
    const ExprId both =
        f_.Make(Op::kMulAdd, {Magnitude(numerator),
                              f_.Real(kLeastHarmlessDivisor / kLeastProduct),
                              Magnitude(divisor)});
    tests_.Require(f_.Make(Op::kGt, {both, f_.Real(kLeastHarmlessDivisor)}));
  }

  // Their digits no longer matter, but the source's rounding may reach a zero
  // that theirs just misses.
  void TestFormerDivisors() {
    for (const ExprId id : f_.assumed().divisors) {
      if (Least(id) > 0 || tests_.ShowsNonzero(id)) continue;
      double shift = 0;
      if (noise_.contains(id)) {
        for (const ExprId x : f_[id].operands) {
          shift = std::max(shift, std::abs(f_.Constant(x).value_or(0)));
        }
      }
      const bool is_narrow = f_[id].type == DataType::kFloat32;
      const double least = shift * (is_narrow ? kClearMargin : kClearOfZero) +
                           SafetyOf(id).least_divisor;
      tests_.Require(f_.Make(Op::kGt, {Magnitude(id), Like(id, least)}));
    }
  }

  // Most are covered by other tests. An interval rules out an Inf but no NaN,
  // which would have come from the inputs.
  void TestFormerFactors() {
    ExprSet open(f_.assumed().finite.begin(), f_.assumed().finite.end());
    for (auto id = order_.rbegin(); id != order_.rend(); ++id) {
      if (!open.contains(*id) || !IsFloat(f_[*id].type) ||
          tests_.ShowsFinite(*id)) {
        continue;
      }
      const bool is_bounded = ranges_.at(*id).Largest() <= SafetyOf(*id).any;
      if (is_bounded && (f_.Constant(*id) || tests_.ShowsNumber(*id))) continue;
      if (is_bounded && !f_.IsExact(*id)) {
        open.insert(f_[*id].operands.begin(), f_[*id].operands.end());
      } else {
        tests_.RequireFinite(*id);
      }
    }
  }

  const Graph& graph_;
  Formulas& f_;
  const ExprSet& source_;
  const absl::Span<const ExprId> states_;
  const std::vector<ExprId> all_;  // With what exact terms are made of.
  const std::vector<ExprId> order_;
  const ExprSet systems_;
  const ExprSet stored_ = ExprSet(states_.begin(), states_.end());
  Risk tests_;
  Ranges facts_;
  Ranges ranges_;
  ExprSet positive_;
  ExprSet factors_;
  ExprSet rates_;  // Arithmetic on exponentials.
  ExprSet dividing_sums_;
  absl::flat_hash_map<ExprId, double> least_;
  // For the terms in which something may have cancelled.
  absl::flat_hash_map<ExprId, ExprId> noise_;
};

}  // namespace

ExprId RiskOf(const Graph& graph, Formulas& formulas, const ExprSet& source,
              absl::Span<const ExprId> states) {
  return Guard(graph, formulas, source, states).Build();
}

}  // namespace mechfuse
