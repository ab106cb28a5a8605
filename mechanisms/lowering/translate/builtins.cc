#include "mechfuse/mechanisms/lowering/translate/builtins.h"

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/events.h"
#include "mechfuse/mechanisms/lowering/translate/random.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"

namespace mechfuse::lowering {
namespace {

// As C's fmin and fmax, which prefer a number to a NaN.
Term IgnoringNan(Op op, Term a, Term b) {
  return Select(Call(Op::kNe, b, b), a, Call(op, a, b));
}

Term GoldmanCurrent(Term celsius, const std::vector<Term>& arguments) {
  const auto efun = [](Term x) {
    return Select(Less(Abs(x), 1e-4), 1.0 - x / 2.0,
                  x / (Call(Op::kExp, x) - 1.0));
  };
  const Term valence = arguments[3];
  const Term x = valence * arguments[0] / ThermalVoltage(celsius);
  return 0.001 * valence * kFaraday *
         (arguments[1] * efun(-x) - arguments[2] * efun(x));
}

std::optional<Term> Mathematical(const std::string& name,
                                 const std::vector<Term>& arguments,
                                 bool is_arbor) {
  const Term x = arguments.front();
  const Term y = arguments.back();
  if (name == "exp" && !is_arbor) return ClampedExp(x);
  if (name == "fabs") return Abs(x);
  if (name == "INT") return Truncate(x);
  if (name == "fmin") return IgnoringNan(Op::kMin, x, y);
  if (name == "fmax") return IgnoringNan(Op::kMax, x, y);
  if (name == "step_left") return AsNumber(Greater(x, 0));
  if (name == "step_right") return AsNumber(AtLeast(x, 0));
  if (name == "signum") return AsNumber(Greater(x, 0)) - AsNumber(Less(x, 0));
  if (name == "step") {
    return 0.5 * (AsNumber(Greater(x, 0)) - AsNumber(Less(x, 0)) + 1.0);
  }
  if (name == "sigmoid") return 1.0 / (1.0 + Call(Op::kExp, -x));
  if (name == "relu") return Call(Op::kMax, x, x.Like(0));
  if (name == "safeinv") {
    return Select(Equal(1.0 + x, 1),
                  x.Like(1 / std::numeric_limits<double>::epsilon()), 1.0 / x);
  }
  const std::optional<Op> op = OpNamed(name);
  if (!op) return std::nullopt;
  return arguments.size() == 1 ? Call(*op, x) : Call(*op, x, y);
}

std::optional<Term> OnValues(Translator& translator,
                             const nmodl::Builtin& builtin,
                             const nmodl::Expression& call) {
  std::vector<Term> arguments;
  for (const nmodl::Expression& operand : call.operands) {
    arguments.push_back(translator.Value(operand));
  }
  Instance& instance = translator.instance();
  if (builtin.kind == nmodl::BuiltinKind::kMath) {
    return Mathematical(call.name, arguments, instance.is_arbor());
  }
  if (builtin.kind == nmodl::BuiltinKind::kRandom) {
    return CallRandom(translator, call, arguments);
  }
  if (call.name == "nrn_ghk") {
    return GoldmanCurrent(instance.compartment().LoadShared("celsius"),
                          arguments);
  }
  if (call.name == "at_time") {
    const Term moment = arguments[0] - 1e-11;
    const Term now = translator.time();
    return AsNumber(And(Call(Op::kLe, moment, now),
                        Call(Op::kGt, moment, now - translator.occasion().dt)));
  }
  if (builtin.kind == nmodl::BuiltinKind::kEvent) {
    return PostEvent(translator, call, arguments);
  }
  return std::nullopt;
}

// Some built-ins take a string or a variable rather than a value.
std::optional<Term> Dispatch(Translator& translator,
                             const nmodl::Builtin& builtin,
                             const nmodl::Expression& call) {
  const Term nothing = translator.builder().Real(0);
  if (call.name == "prterr") {
    translator.instance().Fail(translator.builder(), call.operands[0].name);
    return nothing;
  }
  if (builtin.kind == nmodl::BuiltinKind::kOutput) {
    if (translator.instance().fails_at_printf) {
      // The host prints instead, so it must find what the arguments read.
      for (const nmodl::Expression& operand : call.operands) {
        if (operand.kind == nmodl::ExpressionKind::kString) continue;
        translator.builder().Local("printed", translator.Value(operand));
      }
      translator.instance().Fail(translator.builder(), "printf is called");
      return nothing;
    }
    translator.diagnostics().Warn(
        call.location,
        "printf prints only in a Population, after the run, and only each "
        "cell's last call",
        "to see every value, list it under RANGE and record it");
    std::vector<std::optional<Term>> values(call.operands.size() - 1);
    for (size_t k = 0; k < values.size(); ++k) {
      const nmodl::Expression& operand = call.operands[k + 1];
      if (operand.kind != nmodl::ExpressionKind::kString) {
        values[k] =
            translator.builder().Pin("printed", translator.Value(operand));
      }
    }
    // The nodes of a TABLE belong to no instance.
    if (!translator.in_sandbox()) {
      translator.instance().Print(translator.builder(), call, values);
    }
    return nothing;
  }
  if (call.name == "state_discontinuity") {
    if (call.operands[0].kind != nmodl::ExpressionKind::kVariable) {
      return std::nullopt;
    }
    const Term value = translator.Value(call.operands[1]);
    const auto jump = [&] { translator.Assign(call.operands[0], value); };
    const std::optional<Memlet>& started = translator.instance().has_started;
    if (!translator.occasion().may_jump_states) return nothing;
    if (started) {
      translator.builder().If(Unequal(translator.builder().Load(*started), 0),
                              jump);
    } else {
      jump();
    }
    return nothing;
  }
  if (call.name == "nrn_pointing") {
    // A file that asks whether a POINTER is set can do without it, so a host
    // need not demand a value. An unset POINTER is NaN.
    Instance& instance = translator.instance();
    for (ModelVariable& variable : instance.compartment().model().variables) {
      if (variable.name == instance.Qualify(call.operands[0].name)) {
        variable.missing.clear();
      }
    }
    const Term target = translator.Value(call.operands[0]);
    return AsNumber(Call(Op::kEq, target, target));
  }
  return OnValues(translator, builtin, call);
}

}  // namespace

Term CallBuiltin(Translator& translator, const nmodl::Expression& call) {
  const nmodl::Builtin* builtin = nmodl::FindBuiltin(call.name);
  if (builtin != nullptr) {
    if (std::optional<Term> value = Dispatch(translator, *builtin, call)) {
      return *value;
    }
  }
  translator.diagnostics().Refuse(
      call.location,
      absl::StrCat("this call of '", call.name, "' is not supported"));
  return translator.builder().Real(0);
}

}  // namespace mechfuse::lowering
