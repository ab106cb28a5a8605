#include "mechfuse/mechanisms/lowering/translate/random.h"

#include <bit>
#include <cstdint>
#include <numbers>
#include <string>

#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"

namespace mechfuse::lowering {
namespace {

constexpr double kWord = 0x1p32;
constexpr double kDrawsPerCell = 0x1p38;
constexpr double kDrawsPerSeedCall = 0x1p22;

Memlet DrawCount(Instance& instance) {
  return instance.Auxiliary("random.draws");
}

// FNV-1a.
int64_t HashOf(const std::string& name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return std::bit_cast<int64_t>(hash);
}

Term HighWord(Term x) {
  return Call(Op::kMod, Call(Op::kFloorDiv, x, x.Like(kWord)), x.Like(kWord));
}

// Widynski's counter-based "Squares" generator, which needs no bit operations
// beyond the exchange of a number's halves. Gives 32 bits.
Term Squares(const MapBuilder& builder, Term counter) {
  const Term key = builder.Int(0x5c8e3fd1b47a296d);
  const auto round = [](Term x, Term addend) {
    const Term square = x * x + addend;
    return square * kWord + HighWord(square);
  };
  const Term y = counter * key;
  const Term z = y + key;
  const Term x = round(round(round(y, y), z), y);
  return HighWord(x * x + z);
}

// Strictly between 0 and 1.
Term DrawUniform(Translator& translator) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  const Memlet count = DrawCount(instance);
  const Term seed =
      Cast(DataType::kInt64, instance.compartment().LoadShared("seed"));
  const Term counter = builder.Int(HashOf(instance.mechanism().name)) +
                       seed * builder.Int(0x2545f4914f6cdd1d) +
                       instance.compartment().cell() * kDrawsPerCell +
                       Cast(DataType::kInt64, builder.Load(count));
  const Term uniform = builder.Pin(
      "uniform",
      (Cast(DataType::kFloat64, Squares(builder, counter)) + 0.5) / kWord);
  builder.Set(count, builder.Load(count) + 1.0);
  return uniform;
}

// Counts the arrivals of a process of unit rate within `mean`.
Term DrawPoisson(Translator& translator, Term mean) {
  MapBuilder& builder = translator.builder();
  const Memlet left = builder.Local("left", mean);
  const Memlet count = builder.Local("arrivals", builder.Real(-1));
  const Term has_room = Less(builder.Load(count), kMaxLoopPasses);
  builder.While(And(AtLeast(builder.Load(left), 0), has_room), [&] {
    const Term wait = -Call(Op::kLog, DrawUniform(translator));
    builder.Set(left, builder.Load(left) - wait);
    builder.Set(count, builder.Load(count) + 1.0);
  });
  builder.If(Not(has_room), [&] {
    translator.instance().Fail(builder, "the mean of poisrand is too large");
  });
  return Call(Op::kMax, builder.Load(count), builder.Real(0));
}

bool DrawsNumbers(const nmodl::Module& module) {
  bool draws = false;
  for (const nmodl::Variable& variable : module.variables) {
    draws |= variable.kind == nmodl::VariableKind::kWhiteNoise;
  }
  const auto note_call = [&](const nmodl::Expression& call) {
    const nmodl::Builtin* builtin = nmodl::FindBuiltin(call.name);
    draws |= call.kind == nmodl::ExpressionKind::kCall && builtin != nullptr &&
             builtin->kind == nmodl::BuiltinKind::kRandom;
  };
  for (const nmodl::Block& block : module.program.blocks) {
    nmodl::ForEachSubexpression(block.body, note_call);
  }
  return draws;
}

}  // namespace

Term DrawNormal(Translator& translator) {
  const Term radius =
      Call(Op::kSqrt, -2.0 * Call(Op::kLog, DrawUniform(translator)));
  const Term angle = 2 * std::numbers::pi * DrawUniform(translator);
  return radius * Call(Op::kCos, angle);
}

std::optional<Term> CallRandom(Translator& translator,
                               const nmodl::Expression& call,
                               absl::Span<const Term> arguments) {
  translator.diagnostics().Warn(
      call.location,
      "each instance draws its own random numbers, "
      "with NEURON's distribution but not its sequence");
  if (call.name == "scop_random") return DrawUniform(translator);
  if (call.name == "poisrand") return DrawPoisson(translator, arguments[0]);
  if (call.name == "exprand") {
    return -arguments[0] * Call(Op::kLog, DrawUniform(translator));
  }
  if (call.name == "normrand") {
    return arguments[0] + arguments[1] * DrawNormal(translator);
  }
  if (call.name == "set_seed") {
    const Term seed = Call(Op::kFmod, Call(Op::kFloor, Abs(arguments[0])),
                           arguments[0].Like(0x1p30));
    translator.builder().Set(DrawCount(translator.instance()),
                             seed * kDrawsPerSeedCall);
    return translator.builder().Real(0);
  }
  return std::nullopt;
}

void RestartRandom(Instance& instance, MapBuilder& builder) {
  if (DrawsNumbers(instance.module())) {
    builder.Set(DrawCount(instance), builder.Real(0));
  }
}

}  // namespace mechfuse::lowering
