#include "mechfuse/transforms/algebra/slope.h"

namespace mechfuse {
namespace {

constexpr int kMaxSteps = 64;

class Differ {
 public:
  Differ(const ExprPool& exprs, absl::FunctionRef<ExprId(Op, ExprList)> make,
         ExprId one, ExprId step)
      : exprs_(exprs), make_(make), one_(one), step_(step) {}

  // Of two different terms.
  std::optional<ExprId> Slope(ExprId after, ExprId before) {
    const Expr& x = exprs_[after];
    const Expr& y = exprs_[before];
    if (x.op == Op::kAdd && (x.operands == ExprList{before, step_} ||
                             x.operands == ExprList{step_, before})) {
      return one_;
    }
    if (x.op != y.op || ++steps_ > kMaxSteps) return std::nullopt;
    if (x.op == Op::kNeg) return Negated(Slope(x.operands[0], y.operands[0]));
    if (x.op != Op::kAdd && x.op != Op::kSub && x.op != Op::kMul &&
        x.op != Op::kDiv) {
      return std::nullopt;
    }
    const bool is_sum = x.op == Op::kAdd || x.op == Op::kSub;
    const auto of = [&](int i) { return Slope(x.operands[i], y.operands[i]); };
    if (x.operands[1] == y.operands[1]) {
      return is_sum ? of(0) : Combined(x.op, of(0), x.operands[1]);
    }
    if (x.operands[0] != y.operands[0]) {
      const std::optional<ExprId> first = is_sum ? of(0) : std::nullopt;
      return first ? Combined(x.op, first, of(1)) : std::nullopt;
    }
    if (x.op == Op::kDiv) return std::nullopt;
    if (x.op == Op::kMul) return Combined(x.op, x.operands[0], of(1));
    return x.op == Op::kAdd ? of(1) : Negated(of(1));
  }

 private:
  std::optional<ExprId> Negated(std::optional<ExprId> id) {
    return id ? make_(Op::kNeg, {*id}) : id;
  }

  std::optional<ExprId> Combined(Op op, std::optional<ExprId> a,
                                 std::optional<ExprId> b) {
    if (!a || !b) return std::nullopt;
    if (op == Op::kMul && (a == one_ || b == one_)) return a == one_ ? b : a;
    return make_(op, {*a, *b});
  }

  const ExprPool& exprs_;
  absl::FunctionRef<ExprId(Op, ExprList)> make_;
  ExprId one_;
  ExprId step_;
  int steps_ = 0;
};

}  // namespace

std::optional<ExprId> SlopeOf(const ExprPool& exprs, ExprId quotient,
                              absl::FunctionRef<ExprId(Op, ExprList)> make,
                              ExprId one) {
  const Expr& expr = exprs[quotient];
  if (expr.op != Op::kDiv || !exprs.AsConstant(expr.operands[1])) {
    return std::nullopt;
  }
  const Expr& difference = exprs[expr.operands[0]];
  if (difference.op != Op::kSub ||
      difference.operands[0] == difference.operands[1]) {
    return std::nullopt;
  }
  return Differ(exprs, make, one, expr.operands[1])
      .Slope(difference.operands[0], difference.operands[1]);
}

}  // namespace mechfuse
