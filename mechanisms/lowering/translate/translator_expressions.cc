// The half of Translator that deals with names and expressions.
#include <cmath>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/builtins.h"
#include "mechfuse/mechanisms/lowering/translate/function_tables.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {
namespace {

using nmodl::Expression;
using nmodl::ExpressionKind;

// A computed index into a longer array draws a warning.
constexpr int64_t kLongArray = 100;

std::optional<Op> ComparisonOf(ExpressionKind kind) {
  switch (kind) {
    case ExpressionKind::kLess:
      return Op::kLt;
    case ExpressionKind::kLessEqual:
      return Op::kLe;
    case ExpressionKind::kGreater:
      return Op::kGt;
    case ExpressionKind::kGreaterEqual:
      return Op::kGe;
    case ExpressionKind::kEqual:
      return Op::kEq;
    case ExpressionKind::kNotEqual:
      return Op::kNe;
    default:
      return std::nullopt;
  }
}

bool IsLogic(ExpressionKind kind) {
  return ComparisonOf(kind) || kind == ExpressionKind::kNot ||
         kind == ExpressionKind::kAnd || kind == ExpressionKind::kOr;
}

// modcc multiplies out small whole powers, and takes the others by logarithm.
Term ArborPower(Term base, Term exponent, const SourceLocation& location,
                Diagnostics& diagnostics) {
  const std::optional<double> n = ConstantValue(exponent);
  if (n && ConstantValue(base)) return Call(Op::kPow, base, exponent);
  if (n && *n == std::round(*n)) {
    if (std::abs(*n) <= 5) {
      Sparse product = base.Like(1);
      for (int k = 0; k < std::abs(*n); ++k) product = Times(base, product);
      return *n < 0 ? 1.0 / *product : *product;
    }
    diagnostics.Warn(location,
                     "Arbor computes this power as exp(log(x)*y), which is NaN "
                     "for a negative x",
                     "if x can be negative, multiply the power out");
  }
  return Call(Op::kExp, Call(Op::kLog, base) * exponent);
}

}  // namespace

Term Translator::Value(const Expression& expression) {
  const Term term = Compute(expression);
  return term.type() == DataType::kBool ? AsNumber(term) : term;
}

Term Translator::Condition(const Expression& expression) {
  const Term term = Compute(expression);
  return term.type() == DataType::kBool ? term : Unequal(term, 0);
}

Term Translator::Compute(const Expression& expression) {
  if (!Enter(expression.location)) return builder_.Real(0);
  const Term term =
      IsLogic(expression.kind) ? Logic(expression) : Arithmetic(expression);
  --depth_;
  return term;
}

Term Translator::Arithmetic(const Expression& expression) {
  switch (expression.kind) {
    case ExpressionKind::kNumber:
      return builder_.Real(expression.number);
    case ExpressionKind::kString:
      diagnostics().Refuse(expression.location,
                           "a string has no numeric value");
      return builder_.Real(0);
    case ExpressionKind::kVariable:
    case ExpressionKind::kDerivative:
      return Read(expression);
    case ExpressionKind::kCall:
      return CallValue(expression);
    case ExpressionKind::kNegate:
      return -Value(expression.operands[0]);
    default:
      break;
  }
  const Term left = Value(expression.operands[0]);
  const Term right = Value(expression.operands[1]);
  switch (expression.kind) {
    case ExpressionKind::kAdd:
      return left + right;
    case ExpressionKind::kSubtract:
      return left - right;
    case ExpressionKind::kMultiply:
      return left * right;
    case ExpressionKind::kDivide:
      return left / right;
    default:
      return instance_.is_arbor()
                 ? ArborPower(left, right, expression.location, diagnostics())
                 : Call(Op::kPow, left, right);
  }
}

// Between two constants, modcc computes `>=` and `&&` as `||`.
void Translator::RefuseMisfolding(const Expression& operation, Term left,
                                  Term right) {
  const bool is_and = operation.kind == ExpressionKind::kAnd;
  if (!instance_.follows_modcc() ||
      (!is_and && operation.kind != ExpressionKind::kGreaterEqual)) {
    return;
  }
  const std::optional<double> a = ConstantValue(left);
  const std::optional<double> b = ConstantValue(right);
  if (!a || !b ||
      (is_and ? *a != 0 && *b != 0 : *a >= *b) == (*a != 0 || *b != 0)) {
    return;
  }
  diagnostics().Refuse(
      operation.location,
      absl::StrCat("both sides of this '", is_and ? "&&" : ">=",
                   "' are constants, for which Arbor's compiler gets it wrong"),
      is_and ? "nest one IF in another" : "turn it round, and write '<='");
}

Term Translator::Logic(const Expression& expression) {
  if (const std::optional<Op> op = ComparisonOf(expression.kind)) {
    const Term left = Value(expression.operands[0]);
    const Term right = Value(expression.operands[1]);
    RefuseMisfolding(expression, left, right);
    return Call(*op, left, right);
  }
  const Term left = Condition(expression.operands[0]);
  if (expression.kind == ExpressionKind::kNot) return Not(left);

  // The right side may call a function or index an array, so it runs only if
  // the left side does not decide the result.
  const bool is_and = expression.kind == ExpressionKind::kAnd;
  const bool is_decided = ConstantValue(left) == (is_and ? 0 : 1);
  if (is_decided && !instance_.follows_modcc()) return left;
  std::optional<Term> right;
  Block effects = builder_.CaptureNested(
      [&] { right = Condition(expression.operands[1]); });
  RefuseMisfolding(expression, left, *right);
  if (is_decided) return left;
  if (effects.empty()) return is_and ? And(left, *right) : Or(left, *right);
  const Memlet outcome = builder_.Local("outcome", left);
  const Term so_far = builder_.Load(outcome);
  builder_.If(is_and ? so_far : Not(so_far), [&] {
    builder_.Append(std::move(effects));
    builder_.Set(outcome, *right);
  });
  return so_far;
}

Term Translator::CallValue(const Expression& call) {
  const nmodl::Block* callee = instance_.FindBlock(call.name);
  if (callee == nullptr) return CallBuiltin(*this, call);

  std::vector<Slot> arguments;
  for (size_t i = 0; i < call.operands.size(); ++i) {
    // modcc pastes in an argument that is a plain name.
    const bool by_name =
        instance_.follows_modcc() &&
        call.operands[i].kind == nmodl::ExpressionKind::kVariable;
    arguments.push_back(Argument(*callee, i, Value(call.operands[i]), by_name));
  }
  if (callee->kind == nmodl::BlockKind::kFunctionTable) {
    std::vector<Term> point;
    for (const Slot& argument : arguments) point.push_back(Load(argument, 0));
    return LookUpFunctionTable(*this, *callee, point);
  }
  if (instance_.uses_tables() && HasTable(*callee)) {
    return LookUpTable(*this, *callee, Load(arguments.front(), 0));
  }
  return Inline(*callee, std::move(arguments));
}

// Indices and loop bounds are computed as C computes with ints.
Term Translator::Integer(const Expression& expression) {
  const ExpressionKind kind = expression.kind;
  if (kind != ExpressionKind::kAdd && kind != ExpressionKind::kSubtract &&
      kind != ExpressionKind::kMultiply && kind != ExpressionKind::kDivide) {
    return Truncate(Value(expression));
  }
  if (!Enter(expression.location)) return builder_.Real(0);
  const Term left = Integer(expression.operands[0]);
  const Term right = Integer(expression.operands[1]);
  --depth_;
  if (kind == ExpressionKind::kAdd) return left + right;
  if (kind == ExpressionKind::kSubtract) return left - right;
  if (kind == ExpressionKind::kMultiply) return left * right;
  return Truncate(left / right);
}

const Slot* Translator::Find(const std::string& name,
                             const SourceLocation& location) {
  const std::deque<Names>& scopes = frames_.back().scopes;
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    const auto found = scope->find(name);
    if (found != scope->end()) return &found->second;
  }
  if (const Slot* slot = instance_.Find(name)) return slot;
  if (const auto found = private_.find(name); found != private_.end()) {
    return &found->second;
  }
  if (name == "dt") {
    time_step_.value = occasion_.dt;
    return &time_step_;
  }
  diagnostics().Refuse(location,
                       absl::StrCat("'", name, "' has no value here"));
  return nullptr;
}

Memlet Translator::Place(const Slot& slot, size_t index) {
  Memlet place = slot.elements[index];
  const Data& data = builder_.graph().data(place.data);
  const bool is_parameter =
      data.storage == Storage::kArgument && data.shape.empty();
  if (slot.variable == nullptr || is_parameter) return place;
  for (Sandbox& sandbox : sandboxes_) {
    auto [entry, is_new] = sandbox.copies.try_emplace(place.data);
    if (is_new) {
      entry->second = {place, builder_.Local(slot.variable->name),
                       slot.variable, index};
    }
    place = entry->second.local;
  }
  return place;
}

Term Translator::Load(const Slot& slot, size_t index) {
  return slot.value ? *slot.value : builder_.Load(Place(slot, index));
}

void Translator::ForEachCandidate(
    const Expression& reference, const Slot& slot,
    absl::FunctionRef<void(size_t, std::optional<Term>)> visit) {
  if (reference.operands.empty() || slot.value) {
    visit(0, std::nullopt);
    return;
  }
  const auto length = static_cast<int64_t>(slot.elements.size());
  const std::string out_of_bounds =
      absl::StrCat("is outside '", reference.name, "', which has ", length,
                   length == 1 ? " element" : " elements");
  const Term computed = Integer(reference.operands[0]);
  if (const std::optional<double> index = ConstantValue(computed)) {
    if (*index >= 0 && *index < static_cast<double>(length)) {
      visit(static_cast<size_t>(*index), std::nullopt);
    } else {
      diagnostics().Refuse(reference.location,
                           absl::StrCat("index ", *index, " ", out_of_bounds));
    }
    return;
  }
  if (length > kLongArray) {
    diagnostics().Warn(
        reference.location,
        absl::StrCat("a computed index tests each of the ", length,
                     " elements of '", reference.name, "', which is slow"),
        "compute the value in a FUNCTION, with a TABLE if it is "
        "costly, or use a FUNCTION_TABLE");
  }
  if (!diagnostics().Grow(3 * length, reference.location)) return;
  const Term index = builder_.Pin("index", computed);
  builder_.If(Or(Less(index, 0), AtLeast(index, static_cast<double>(length))),
              [&] { instance_.Fail(builder_, "an index " + out_of_bounds); });
  for (size_t k = 0; k < slot.elements.size(); ++k) {
    visit(k, Equal(index, static_cast<double>(k)));
  }
}

Term Translator::Read(const Expression& reference) {
  Term value = builder_.Real(0);
  const Slot* slot = Find(reference.name, reference.location);
  if (slot == nullptr) return value;
  if (reference.kind == ExpressionKind::kDerivative) {
    const std::optional<Memlet> state = Element(reference);
    return state ? builder_.Load(instance_.RateOf(*state)) : value;
  }
  ForEachCandidate(reference, *slot, [&](size_t k, std::optional<Term> is_it) {
    value = is_it ? Select(*is_it, Load(*slot, k), value) : Load(*slot, k);
  });
  return value;
}

std::optional<Memlet> Translator::Element(const Expression& reference) {
  const Slot* slot = Find(reference.name, reference.location);
  if (slot == nullptr) return std::nullopt;
  std::optional<Memlet> element;
  ForEachCandidate(reference, *slot, [&](size_t k, std::optional<Term> is_it) {
    if (is_it || slot->value) {
      diagnostics().Refuse(
          reference.location,
          "an equation must name a variable, or an element whose "
          "index is known when compiling");
    } else {
      element = Place(*slot, k);
    }
  });
  return element;
}

void Translator::Assign(const Expression& target, Term value) {
  const Slot* slot = Find(target.name, target.location);
  if (slot == nullptr) return;
  const bool is_simulators =
      slot->variable != nullptr && target.name != "v" &&
      slot->variable->kind == nmodl::VariableKind::kBuiltin;
  if (slot->value || is_simulators) {
    diagnostics().Refuse(
        target.location,
        absl::StrCat("assigning to '", target.name, "' is not supported"),
        "assign to a LOCAL instead");
  } else if (target.kind == ExpressionKind::kDerivative) {
    if (const std::optional<Memlet> state = Element(target)) {
      builder_.Set(instance_.RateOf(*state), value);
    }
  } else {
    std::vector<MapBuilder::Update> updates;
    ForEachCandidate(target, *slot, [&](size_t k, std::optional<Term> is_it) {
      updates.emplace_back(
          Place(*slot, k),
          is_it ? Select(*is_it, value, Load(*slot, k)) : value);
    });
    builder_.SetAll(updates);
  }
}

}  // namespace mechfuse::lowering
