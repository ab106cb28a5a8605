#include "mechfuse/transforms/algebra/slope.h"

namespace mechfuse {
namespace {

constexpr int kMaxSteps = 64;

class Differ {
 public:
  Differ(const ExprPool& exprs, const SlopeTools& tools, ExprId step)
      : exprs_(exprs), tools_(tools), step_(step) {}

  // Of two different terms.
  std::optional<ExprId> Slope(ExprId after, ExprId before) {
    const Expr& x = exprs_[after];
    const Expr& y = exprs_[before];
    if (x.op == Op::kAdd && (x.operands == ExprList{before, step_} ||
                             x.operands == ExprList{step_, before})) {
      return tools_.one;
    }
    if (x.op != y.op || tools_.keeps_its_bits(after) || ++steps_ > kMaxSteps) {
      return std::nullopt;
    }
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
    return id ? tools_.make(Op::kNeg, {*id}) : id;
  }

  std::optional<ExprId> Combined(Op op, std::optional<ExprId> a,
                                 std::optional<ExprId> b) {
    if (!a || !b) return std::nullopt;
    if (op == Op::kMul && a == tools_.one) return b;
    if (op == Op::kMul && b == tools_.one) return a;
    return tools_.make(op, {*a, *b});
  }

  const ExprPool& exprs_;
  const SlopeTools& tools_;
  ExprId step_;
  int steps_ = 0;
};

}  // namespace

std::optional<ExprId> SlopeOf(const ExprPool& exprs, ExprId quotient,
                              const SlopeTools& tools) {
  const Expr& expr = exprs[quotient];
  if (expr.op != Op::kDiv || !exprs.AsConstant(expr.operands[1])) {
    return std::nullopt;
  }
  const Expr& difference = exprs[expr.operands[0]];
  if (difference.op != Op::kSub || tools.keeps_its_bits(expr.operands[0]) ||
      difference.operands[0] == difference.operands[1]) {
    return std::nullopt;
  }
  const ExprId before = difference.operands[1];
  const std::optional<ExprId> slope =
      Differ(exprs, tools, expr.operands[1])
          .Slope(difference.operands[0], before);
  if (!slope) return std::nullopt;
  return tools.make(Op::kAdd,
                    {*slope, tools.make(Op::kMul, {before, tools.zero})});
}

}  // namespace mechfuse
