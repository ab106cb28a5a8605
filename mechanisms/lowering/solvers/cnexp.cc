#include "mechfuse/mechanisms/lowering/solvers/cnexp.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"

namespace mechfuse::lowering {
namespace {

using nmodl::Expression;
using nmodl::ExpressionKind;

bool Mentions(const Expression& expression, const std::string& name) {
  bool found = false;
  nmodl::ForEachSubexpression(expression, [&](const Expression& part) {
    found |= part.kind == ExpressionKind::kVariable && part.name == name;
  });
  return found;
}

}  // namespace

bool IsPolynomial(const Expression& expression, const std::string& state) {
  switch (expression.kind) {
    case ExpressionKind::kVariable:
      return true;
    case ExpressionKind::kNegate:
    case ExpressionKind::kAdd:
    case ExpressionKind::kSubtract:
    case ExpressionKind::kMultiply:
      for (const Expression& operand : expression.operands) {
        if (!IsPolynomial(operand, state)) return false;
      }
      return true;
    case ExpressionKind::kDivide:
      return IsPolynomial(expression.operands[0], state) &&
             !Mentions(expression.operands[1], state);
    default:
      return !Mentions(expression, state);
  }
}

namespace {

// A polynomial in the state, as slope*state + offset. If it has a product of
// two terms in the state, the slope is its derivative and there is no offset.
struct Line {
  Sparse slope;
  Sparse offset;
  bool is_straight = true;
};

Line LineOf(Term polynomial, DataId state) {
  ExprPool& pool = polynomial.pool();
  absl::flat_hash_map<ExprId, Sparse> offsets;  // Of the terms in the state.
  bool is_straight = true;
  for (const ExprId id : pool.PostOrder({polynomial.id()})) {
    const Expr& expr = pool[id];
    int varying = 0;
    for (const ExprId operand : expr.operands) {
      varying += offsets.contains(operand) ? 1 : 0;
    }
    const auto of = [&](size_t k) {
      const auto found = offsets.find(expr.operands[k]);
      return found == offsets.end() ? Term(pool, expr.operands[k])
                                    : found->second;
    };
    Sparse offset;
    if (expr.op == Op::kLoad && expr.data() == state) {
      offset = std::nullopt;
    } else if (varying == 0) {
      continue;
    } else if (expr.op == Op::kNeg) {
      offset = Minus(std::nullopt, of(0));
    } else if (expr.op == Op::kAdd) {
      offset = Plus(of(0), of(1));
    } else if (expr.op == Op::kSub) {
      offset = Minus(of(0), of(1));
    } else if (expr.op == Op::kMul && varying == 1) {
      offset = Times(of(0), of(1));
    } else if (expr.op == Op::kDiv && !offsets.contains(expr.operands[1])) {
      offset = Over(of(0), {pool, expr.operands[1]});
    } else {
      is_straight = false;
    }
    offsets[id] = offset;
  }
  const auto offset = offsets.find(polynomial.id());
  if (offset == offsets.end()) return {std::nullopt, polynomial};
  return {Derivative(polynomial, state),
          is_straight ? offset->second : std::nullopt, is_straight};
}

Term NeuronUpdate(Term x, const Line& line, Term dt) {
  const Term target = line.offset ? -*line.offset / *line.slope : x.Like(0);
  return x + (1.0 - ClampedExp(dt * *line.slope)) * (target - x);
}

Term Pade(Term z) { return (2.0 + z) / (2.0 - z); }

Term ArborUpdate(Term x, Term rate, const Line& line, Term dt) {
  if (!line.offset) return x * Pade(*line.slope * dt);
  ExprPool& pool = x.pool();
  if (const Expr& quotient = pool[rate.id()]; quotient.op == Op::kDiv) {
    const Line gate = LineOf({pool, quotient.operands[0]}, pool[x.id()].data());
    if (ConstantValue(*gate.slope) == -1) {
      const Term tau(pool, quotient.operands[1]);
      return *gate.offset + (x - *gate.offset) * Pade(-dt / tau);
    }
  }
  const Term shift = *line.offset / *line.slope;
  return (x + shift) * Pade(*line.slope * dt) - shift;
}

void RefuseCoupling(const nmodl::Block& block, Diagnostics& diagnostics) {
  std::vector<const nmodl::Assignment*> equations;
  absl::flat_hash_set<std::string> states;
  nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
    if (const nmodl::Assignment* equation = AsDifferentialEquation(statement)) {
      equations.push_back(equation);
      states.insert(equation->target.name);
    }
  });
  for (const nmodl::Assignment* equation : equations) {
    nmodl::ForEachSubexpression(equation->value, [&](const Expression& part) {
      if (part.name == equation->target.name || !states.contains(part.name)) {
        return;
      }
      diagnostics.Refuse(
          part.location,
          absl::StrCat("Arbor's cnexp does not take an equation that names "
                       "another state ('",
                       part.name, "')"),
          "use METHOD sparse, or NEURON's semantics");
    });
  }
}

void Advance(Translator& translator, const nmodl::Assignment& equation) {
  MapBuilder& builder = translator.builder();
  const bool is_arbor = translator.instance().is_arbor();
  const Term rate = translator.Value(equation.value);
  const std::optional<Memlet> state = translator.Element(equation.target);
  if (!state) return;
  const Line line = LineOf(rate, state->data);
  const Term x = builder.Load(*state);
  const Term dt = translator.occasion().dt;
  const std::string& name = equation.target.name;

  if (is_arbor && !(line.is_straight && IsPolynomial(equation.value, name))) {
    translator.diagnostics().Refuse(
        equation.target.location,
        absl::StrCat("Arbor's cnexp needs an equation that is linear in '",
                     name, "'"),
        "use METHOD sparse");
    return;
  }
  if (!line.is_straight) {
    translator.diagnostics().Warn(
        equation.target.location,
        absl::StrCat("this equation is not linear in '", name,
                     "', and NEURON's cnexp, which is followed here, "
                     "integrates it wrongly"),
        "use METHOD derivimplicit");
  }
  if (!line.slope || (is_arbor && ConstantValue(*line.slope) == 0)) {
    builder.Set(*state, x + dt * rate);
  } else if (is_arbor) {
    builder.Set(*state, ArborUpdate(x, rate, line, dt));
  } else {
    builder.Set(*state, NeuronUpdate(x, line, dt));
  }
}

}  // namespace

const nmodl::Statement* FindObstacleToCnexp(const nmodl::Block& block) {
  const nmodl::Statement* obstacle = nullptr;
  nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
    const nmodl::Assignment* equation = AsDifferentialEquation(statement);
    if (obstacle == nullptr && equation != nullptr &&
        !IsPolynomial(equation->value, equation->target.name)) {
      obstacle = &statement;
    }
  });
  return obstacle;
}

void StepCnexp(Translator& translator, const nmodl::Block& block) {
  if (translator.instance().is_arbor()) {
    RefuseCoupling(block, translator.diagnostics());
  }
  translator.Run(block.body, {}, [&](const nmodl::Statement& statement) {
    const nmodl::Assignment* equation = AsDifferentialEquation(statement);
    if (equation != nullptr) Advance(translator, *equation);
    return equation != nullptr;
  });
}

}  // namespace mechfuse::lowering
