#include "mechfuse/mechanisms/nmodl/builtins.h"

#include <array>

#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {
namespace {

constexpr Builtin Common(absl::string_view name) {
  return {name, BuiltinKind::kMath, 1, true, true};
}

constexpr Builtin Arbor(absl::string_view name, int arity = 1) {
  return {name, BuiltinKind::kMath, arity, false, true};
}

constexpr Builtin Neuron(absl::string_view name, int arity = 1,
                         BuiltinKind kind = BuiltinKind::kMath) {
  return {name, kind, arity, true, false};
}

constexpr std::array kBuiltins = {
    Common("exp"),
    Common("log"),
    Common("sin"),
    Common("cos"),
    Common("tanh"),
    Common("sqrt"),
    Common("fabs"),

    Arbor("exprelr"),
    Arbor("safeinv"),
    Arbor("step"),
    Arbor("step_left"),
    Arbor("step_right"),
    Arbor("signum"),
    Arbor("sigmoid"),
    Arbor("relu"),
    Arbor("min", 2),
    Arbor("max", 2),

    Neuron("INT"),
    Neuron("log10"),
    Neuron("tan"),
    Neuron("asin"),
    Neuron("acos"),
    Neuron("atan"),
    Neuron("sinh"),
    Neuron("cosh"),
    Neuron("floor"),
    Neuron("ceil"),
    Neuron("erf"),
    Neuron("erfc"),
    Neuron("expm1"),
    Neuron("abs"),
    Neuron("pow", 2),
    Neuron("fmod", 2),
    Neuron("atan2", 2),
    Neuron("fmin", 2),
    Neuron("fmax", 2),

    Neuron("net_send", 2, BuiltinKind::kEvent),
    Neuron("net_move", 1, BuiltinKind::kEvent),
    Neuron("net_event", 1, BuiltinKind::kEvent),
    Neuron("state_discontinuity", 2, BuiltinKind::kEvent),
    Neuron("at_time", 1, BuiltinKind::kEvent),

    Neuron("scop_random", 0, BuiltinKind::kRandom),
    Neuron("normrand", 2, BuiltinKind::kRandom),
    Neuron("exprand", 1, BuiltinKind::kRandom),
    Neuron("poisrand", 1, BuiltinKind::kRandom),
    Neuron("set_seed", 1, BuiltinKind::kRandom),

    Neuron("printf", 1, BuiltinKind::kOutput),
    Neuron("prterr", 1, BuiltinKind::kOutput),

    Neuron("nrn_ghk", 4, BuiltinKind::kHost),
    Neuron("nrn_pointing", 1, BuiltinKind::kHost),
};

// The rest of NEURON's library.
constexpr char kUnsupportedFunctions[] =
    "boundary deflate derivs expfit factorial force gauss harmonic hyperbol "
    "invert legendre nrn_random_play perpulse perstep poisson pulse "
    "ramp "
    "random_dpick random_ipick random_negexp random_normal random_setids "
    "random_setseq random_uniform revhyperbol revsawtooth revsigmoid romberg "
    "sawtooth schedule setseed spline squarewave stepforce threshold";

}  // namespace

absl::Span<const Builtin> Builtins() { return kBuiltins; }

bool IsUnsupportedFunction(absl::string_view name) {
  return IsOneOf(name, kUnsupportedFunctions);
}

const Builtin* FindBuiltin(absl::string_view name) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

}  // namespace mechfuse::nmodl
