#include "mechfuse/graph/analysis/clamped_exp.h"

#include <optional>

namespace mechfuse {

constexpr double kExponentLimit = 700;

Term ClampedExp(Term x) {
  return Call(Op::kSelect, Call(Op::kLt, x, x.Like(-kExponentLimit)), x.Like(0),
              Call(Op::kExp, Call(Op::kMin, x.Like(kExponentLimit), x)));
}

bool IsClampedExp(const ExprPool& exprs, const Expr& select) {
  if (select.op != Op::kSelect) return false;
  const Expr& test = exprs[select.operands[0]];
  const Expr& value = exprs[select.operands[2]];
  if (test.op != Op::kLt || value.op != Op::kExp ||
      exprs.AsConstant(select.operands[1]) != Value::Real(0)) {
    return false;
  }
  const std::optional<Value> threshold = exprs.AsConstant(test.operands[1]);
  const Expr& exponent = exprs[value.operands[0]];
  return threshold && threshold->real() <= -kExponentLimit &&
         (value.operands[0] == test.operands[0] ||
          (exponent.op == Op::kMin &&
           exponent.operands[1] == test.operands[0]));
}

ExprId Unclamped(const ExprPool& exprs, ExprId exponent) {
  const Expr& expr = exprs[exponent];
  if (expr.op != Op::kMin) return exponent;
  const std::optional<Value> cap = exprs.AsConstant(expr.operands[0]);
  return cap && cap->real() >= kExponentLimit ? expr.operands[1] : exponent;
}

}  // namespace mechfuse
