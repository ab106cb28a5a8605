#include "mechfuse/mechanisms/lowering/algebra.h"

#include <cmath>
#include <cstdlib>
#include <numbers>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse::lowering {
namespace {

bool IsOne(Term term) {
  return term.pool().AsConstant(term.id()) == Value::Real(1);
}

Term ExprelrSlope(Term x, Term y) {
  // The closed form cancels near 0.
  return Select(Less(Abs(x), 1e-4), x / 6.0 - 0.5, y * (1.0 - y - x) / x);
}

// dy/dx, where y is `op` of x alone.
Sparse Slope(Op op, Term x, Term y) {
  switch (op) {
    case Op::kAbs:
      return Select(Less(x, 0), x.Like(-1), x.Like(1));
    case Op::kSqrt:
      return 0.5 / y;
    case Op::kExp:
      return y;
    case Op::kExpm1:
      return y + 1.0;
    case Op::kExprelr:
      return ExprelrSlope(x, y);
    case Op::kLog:
      return 1.0 / x;
    case Op::kLog10:
      return std::numbers::log10e / x;
    case Op::kSin:
      return Call(Op::kCos, x);
    case Op::kCos:
      return -Call(Op::kSin, x);
    case Op::kTan:
      return 1.0 + y * y;
    case Op::kAsin:
      return 1.0 / Call(Op::kSqrt, 1.0 - x * x);
    case Op::kAcos:
      return -1.0 / Call(Op::kSqrt, 1.0 - x * x);
    case Op::kAtan:
      return 1.0 / (1.0 + x * x);
    case Op::kSinh:
      return Call(Op::kCosh, x);
    case Op::kCosh:
      return Call(Op::kSinh, x);
    case Op::kTanh:
      return 1.0 - y * y;
    case Op::kErf:
      return 2 * std::numbers::inv_sqrtpi * Call(Op::kExp, -(x * x));
    case Op::kErfc:
      return -2 * std::numbers::inv_sqrtpi * Call(Op::kExp, -(x * x));
    case Op::kFloor:
    case Op::kCeil:
      return std::nullopt;  // Constant between its jumps.
    default:
      // So is a cast or a condition. A function must have a case above.
      if (IsFunction(op)) std::abort();
      return std::nullopt;
  }
}

Sparse Either(Term condition, Sparse a, Sparse b) {
  if (!a && !b) return std::nullopt;
  const Term zero = (a ? *a : *b).Like(0);
  return Select(condition, a.value_or(zero), b.value_or(zero));
}

// The derivative of y, which is `op` of `x`, given the derivatives `d` of `x`.
Sparse ChainRule(Op op, Term y, const std::vector<Term>& x,
                 const std::vector<Sparse>& d) {
  switch (op) {
    case Op::kSelect:
      return Either(x[0], d[1], d[2]);
    case Op::kNeg:
      return Minus(std::nullopt, d[0]);
    case Op::kAdd:
      return Plus(d[0], d[1]);
    case Op::kSub:
      return Minus(d[0], d[1]);
    case Op::kMul:
      return Plus(Times(d[0], x[1]), Times(x[0], d[1]));
    case Op::kMulAdd:
      return Plus(Plus(Times(d[0], x[1]), Times(x[0], d[1])), d[2]);
    case Op::kDiv:
      return Over(Minus(d[0], Times(y, d[1])), x[1]);
    case Op::kMin:
      return Either(Call(Op::kLt, x[0], x[1]), d[0], d[1]);
    case Op::kMax:
      return Either(Call(Op::kGt, x[0], x[1]), d[0], d[1]);
    case Op::kPow:
      return Plus(Times(x[1] * Call(Op::kPow, x[0], x[1] - 1.0), d[0]),
                  Times(y * Call(Op::kLog, x[0]), d[1]));
    case Op::kFmod:
      return Minus(d[0], Times((x[0] - y) / x[1], d[1]));
    case Op::kAtan2:
      return Over(Minus(Times(x[1], d[0]), Times(x[0], d[1])),
                  x[0] * x[0] + x[1] * x[1]);
    default:
      return Times(Slope(op, x[0], y), d[0]);
  }
}

}  // namespace

std::optional<double> ConstantValue(Term term) {
  const std::optional<Value> value =
      ValueGiven(term.pool(), term.id(),
                 [](const Expr&) { return std::optional<Value>(); });
  if (!value) return std::nullopt;
  return Convert(*value, DataType::kFloat64).real();
}

bool Loads(Term term, DataId data) {
  return term.pool().Contains(term.id(), [&](const Expr& expr) {
    return expr.op == Op::kLoad && expr.data() == data;
  });
}

Sparse Plus(Sparse a, Sparse b) {
  if (a && b) return *a + *b;
  return a ? a : b;
}

Sparse Minus(Sparse a, Sparse b) {
  if (!b) return a;
  return a ? *a - *b : -*b;
}

Sparse Times(Sparse a, Sparse b) {
  if (!a || !b) return std::nullopt;
  if (IsOne(*a)) return b;
  return IsOne(*b) ? *a : *a * *b;
}

Sparse Over(Sparse a, Term b) {
  if (!a) return std::nullopt;
  return *a / b;
}

Sparse Derivative(Term term, absl::FunctionRef<Sparse(DataId)> of_data) {
  ExprPool& pool = term.pool();
  absl::flat_hash_map<ExprId, Sparse> derivatives;
  for (const ExprId id : pool.PostOrder({term.id()})) {
    const Expr& expr = pool[id];
    if (!IsFloat(expr.type)) continue;
    if (expr.op == Op::kLoad) {
      derivatives[id] = of_data(expr.data());
      continue;
    }
    std::vector<Term> operands;
    std::vector<Sparse> slopes;
    bool varies = false;
    for (const ExprId operand : expr.operands) {
      operands.emplace_back(pool, operand);
      slopes.push_back(derivatives[operand]);
      varies |= slopes.back().has_value();
    }
    if (varies) {
      derivatives[id] = ChainRule(expr.op, {pool, id}, operands, slopes);
    }
  }
  return derivatives[term.id()];
}

Sparse Derivative(Term term, DataId variable) {
  return Derivative(term, [&](DataId data) {
    return data == variable ? Sparse(term.Like(1)) : std::nullopt;
  });
}

}  // namespace mechfuse::lowering
