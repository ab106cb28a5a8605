#include "mechfuse/graph/analysis/interval.h"

#include <algorithm>

#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

Interval Negated(const Interval& x) { return {-x.high, -x.low}; }

Interval Plus(const Interval& a, const Interval& b) {
  const Interval sum = {a.low + b.low, a.high + b.high};
  return std::isnan(sum.low) || std::isnan(sum.high) ? Interval() : sum;
}

// An infinite end stands for large finite numbers, so zero times it is zero.
Interval Times(const Interval& a, const Interval& b) {
  const auto times = [](double x, double y) {
    return x == 0 || y == 0 ? 0 : x * y;
  };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high),
                   times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval Reciprocal(const Interval& x, double least) {
  const double largest = 1 / std::max(x.Smallest(), least);
  if (x.Sign() == 0) return {-largest, largest};
  const Interval size = {std::min(1 / x.Largest(), largest), largest};
  return x.Sign() > 0 ? size : Negated(size);
}

}  // namespace

double Interval::Largest() const { return std::max(-low, high); }

double Interval::Smallest() const { return std::max({0.0, low, -high}); }

int Interval::Sign() const {
  if (low >= 0) return 1;
  return high <= 0 ? -1 : 0;
}

Interval Interval::Within(const Interval& other) const {
  return {std::clamp(low, other.low, other.high),
          std::clamp(high, other.low, other.high)};
}

Interval Squared(const Interval& x) {
  return {x.Smallest() * x.Smallest(), x.Largest() * x.Largest()};
}

Interval RoundedOutwards(const Interval& x, DataType type) {
  const bool narrow = type == DataType::kFloat32;
  const auto above = [&](double end) {
    end = end * (end > 0 ? 1 + 1e-6 : 1 - 1e-6) + (narrow ? 1e-37 : 1e-307);
    const double limit = narrow ? 3e38 : 1e308;
    return end > limit ? HUGE_VAL : std::max(end, -limit);
  };
  return {-above(-x.low), above(x.high)};
}

Interval RangeOf(Op op, absl::Span<const Interval> operands,
                 double least_divisor) {
  if (IsLeaf(op)) return {};
  const Interval& a = operands.front();
  const Interval& b = operands.back();
  switch (op) {
    case Op::kCast:
      return a;
    case Op::kSelect:
      return {std::min(operands[1].low, b.low),
              std::max(operands[1].high, b.high)};
    case Op::kNeg:
      return Negated(a);
    case Op::kAbs:
      return {a.Smallest(), a.Largest()};
    case Op::kAdd:
      return Plus(a, b);
    case Op::kSub:
      return Plus(a, Negated(b));
    case Op::kMul:
      return Times(a, b);
    case Op::kMulAdd:
      return Plus(Times(a, operands[1]), b);
    case Op::kDiv:
      return Times(a, Reciprocal(b, least_divisor));
    case Op::kMin:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::kMax:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::kExp:
      return {std::exp(a.low), std::exp(a.high)};
    case Op::kExp2:
      return {std::exp2(a.low), std::exp2(a.high)};
    case Op::kExpm1:
      return {std::expm1(a.low), std::expm1(a.high)};
    case Op::kExprelr:
      return {0, 1 + a.Largest()};
    case Op::kLog:
      if (a.low < 0) return {};
      return {std::log(std::max(a.low, least_divisor)),
              std::log(std::max(a.high, least_divisor))};
    case Op::kPow:
      return a.low >= 0 ? Interval{0, HUGE_VAL} : Interval();
    default:
      return {};
  }
}

}  // namespace mechfuse
