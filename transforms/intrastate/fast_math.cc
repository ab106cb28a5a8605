// Algebra that trades divisions and powers for multiplications, and changes
// results by rounding only (docs/math-modes.md).
//
//   x/6 => x*(1/6)      1/(1/x) => x
//   pow(x, 3) => x*x*x      y/(exp(x) - 1) => y/expm1(x)
//
// No operand is dropped, so that a NaN stays. Does nothing in
// strict mode.
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/transforms/algebra/slope.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int kMaxExpandedPower = 8;

// A constant of this size neither overflows nor loses bits, even in float32.
bool IsModerate(double value) {
  return std::abs(value) > 1e-30 && std::abs(value) < 1e30;
}

class Algebra {
 public:
  explicit Algebra(ExprPool& exprs) : exprs_(exprs) {}

  // The operands of `id` are simplified already.
  ExprId Simplify(ExprId id) {
    const Expr& expr = exprs_[id];
    if (!IsFloat(expr.type) || expr.operands.size() != 2) return id;
    const ExprId a = expr.operands[0];
    const ExprId b = expr.operands[1];
    switch (expr.op) {
      case Op::kAdd:
      case Op::kSub:
        return DropClamp(expr).value_or(id);
      case Op::kMul:
        if (Constant(a)) return Scale(b, *Constant(a)).value_or(id);
        return Constant(b) ? Scale(a, *Constant(b)).value_or(id) : id;
      case Op::kDiv:
        return Divide(a, b).value_or(id);
      case Op::kPow:
        return Power(a, b).value_or(id);
      default:
        return id;
    }
  }

 private:
  using Simplified = std::optional<ExprId>;

  std::optional<double> Constant(ExprId id) const {
    const std::optional<Value> value = exprs_.AsConstant(id);
    return value ? value->real() : std::optional<double>();
  }

  ExprId Make(Op op, ExprId a, ExprId b) {
    return Simplify(exprs_.Make(op, {a, b}));
  }

  ExprId Times(ExprId id, double factor) {
    return Make(Op::kMul, id, exprs_.Real(factor, exprs_[id].type));
  }

  // NEURON's exp gives 0 below -700, where the plain one gives under 1e-304.
  // Beside a moderate constant the two are alike.
  Simplified DropClamp(const Expr& sum) {
    for (const int i : {0, 1}) {
      const Expr& term = exprs_[sum.operands[i]];
      if (IsClampedExp(exprs_, term) &&
          IsModerate(Constant(sum.operands[1 - i]).value_or(0))) {
        ExprList operands = sum.operands;
        operands[i] = term.operands[2];
        return exprs_.Make(sum.op, operands);
      }
    }
    return std::nullopt;
  }

  // Merges `factor` with a constant that `id` is a product or quotient of.
  Simplified Scale(ExprId id, double factor) {
    const Expr& expr = exprs_[id];
    if (expr.op != Op::kMul && expr.op != Op::kDiv) return std::nullopt;
    ExprId constant = expr.operands[0];
    ExprId rest = expr.operands[1];
    if (expr.op == Op::kMul && !Constant(constant)) std::swap(constant, rest);
    if (!Constant(constant)) return std::nullopt;
    const double merged = *Constant(constant) * factor;
    if (!IsModerate(*Constant(constant)) || !IsModerate(factor) ||
        !IsModerate(merged)) {
      return std::nullopt;
    }
    return Make(expr.op, exprs_.Real(merged, expr.type), rest);
  }

  Simplified Divide(ExprId a, ExprId b) {
    if (const std::optional<double> divisor = Constant(b)) {
      return IsModerate(*divisor) ? Times(a, 1 / *divisor) : Simplified();
    }
    const Expr& below = exprs_[b];
    if (below.op == Op::kSub) return DivideByExpm1(a, below);
    if (below.op != Op::kDiv) return std::nullopt;
    const std::optional<double> numerator = Constant(below.operands[0]);
    if (!numerator || !IsModerate(*numerator)) return std::nullopt;
    const ExprId t = below.operands[1];
    // In this order the first product cannot overflow where the result does
    // not.
    return std::abs(*numerator) >= 1 || Constant(a)
               ? Make(Op::kMul, Times(a, 1 / *numerator), t)
               : Times(Make(Op::kMul, a, t), 1 / *numerator);
  }

  // Near x = 0 the difference has few correct bits, and other rewrites of x
  // would change them.
  Simplified DivideByExpm1(ExprId a, const Expr& difference) {
    const bool one_first = Constant(difference.operands[0]) == 1;
    const Expr& power = exprs_[difference.operands[one_first ? 1 : 0]];
    if (power.op != Op::kExp ||
        (!one_first && Constant(difference.operands[1]) != 1)) {
      return std::nullopt;
    }
    const ExprId above = one_first ? Times(a, -1) : a;
    return exprs_.Make(Op::kDiv,
                       {above, exprs_.Make(Op::kExpm1, power.operands)});
  }

  Simplified Power(ExprId base, ExprId exponent) {
    const std::optional<double> n = Constant(exponent);
    if (!n || *n != std::floor(*n) || *n < 1 || *n > kMaxExpandedPower) {
      return std::nullopt;
    }
    return Raise(base, static_cast<int>(*n));
  }

  ExprId Raise(ExprId base, int n) {
    if (n == 1) return base;
    const ExprId half = Raise(base, n / 2);
    const ExprId square = exprs_.Make(Op::kMul, {half, half});
    return n % 2 == 0 ? square : exprs_.Make(Op::kMul, {square, base});
  }

  ExprPool& exprs_;
};

int TakeSlopes(Graph& graph) {
  ExprPool& exprs = graph.exprs();
  const ExprSet sensitive = SensitivityOf(graph).exprs;
  const auto is_sensitive = [&](ExprId id) { return sensitive.contains(id); };
  const auto make = [&](Op op, ExprList operands) {
    return exprs.Make(op, std::move(operands));
  };
  return RewriteExprs(graph, absl::MakeSpan(graph.body()),
                      [&](ExprId original, ExprId id) {
                        if (is_sensitive(original)) return original;
                        if (exprs[id].op != Op::kDiv) return id;
                        const DataType type = exprs[id].type;
                        return SlopeOf(exprs, id,
                                       {make, is_sensitive, exprs.Real(0, type),
                                        exprs.Real(1, type)})
                            .value_or(id);
                      });
}

void SimplifyAlgebra(Graph& graph, PassContext& context) {
  if (!context.fast()) return;
  // Slopes first, as simplifying their quotients would hide them.
  int changed = TakeSlopes(graph);
  Algebra algebra(graph.exprs());
  const ExprSet sensitive = SensitivityOf(graph).exprs;
  changed += RewriteExprs(
      graph, absl::MakeSpan(graph.body()), [&](ExprId original, ExprId id) {
        return sensitive.contains(original) ? original : algebra.Simplify(id);
      });
  if (changed > 0) {
    context.Note(absl::StrCat("simplify the algebra of ", changed, " nodes"));
  }
}

// Twice over, the sensitive terms are found and the rest rewritten. The most
// that a term becomes is the four products of pow(x, 7).
Work WorkOfFastMath(const Census& c, const PassSettings&) {
  return WorkOfPass(Each(2, WorkOfSensitivity(c) + Walks(1, c)), 1,
                    Rewritten(c, 4));
}

}  // namespace

Pass FastMath() {
  return MakePass("fast-math", PassKind::kIntrastate,
                  "trades divisions and powers for products", SimplifyAlgebra,
                  WorkOfFastMath);
}

}  // namespace mechfuse
