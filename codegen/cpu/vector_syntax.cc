#include "mechfuse/codegen/cpu/vector_syntax.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mechfuse/codegen/common/embedded_files.h"
#include "mechfuse/codegen/cpu/interleaving.h"

namespace mechfuse {
namespace {

constexpr absl::string_view kAccessFunctions = R"(
using namespace mechfuse::simd;

// For code that seldom runs, and so should be quick to compile.
namespace called {
#define MF_CALLED(Name)                                               \
  template <auto... kOptions, typename... Arguments>                  \
  [[gnu::noinline]] static auto Name(Arguments... arguments) {        \
    using namespace mechfuse;                                         \
    if constexpr (sizeof...(kOptions) == 0) return simd::Name(arguments...); \
    else return simd::Name<kOptions...>(arguments...);                \
  }
MF_CALLED(Exp) MF_CALLED(Exp2) MF_CALLED(Expm1) MF_CALLED(Exprelr)
MF_CALLED(Log) MF_CALLED(Log10) MF_CALLED(Pow)
MF_CALLED(Load) MF_CALLED(Store)
MF_CALLED(Gather) MF_CALLED(Scatter) MF_CALLED(ScatterAdd)
}  // namespace called

namespace mf {

MF_FUNCTION I64 Ramp(i64 first, i64 step) {
  return Add(Broadcast(first), Mul(LaneIndices(), Broadcast(step)));
}

// How many lanes the iterations from `begin` to `end` fill.
MF_FUNCTION i64 LanesFor(i64 begin, i64 end) {
  return i64(min(trips(begin, end), u64(kLanes)));
}

MF_FUNCTION bool AnyOutside(I64 indices, i64 extent, Mask mask) {
  const Mask bad = Or(Lt(indices, I64{}), Ge(indices, Broadcast(extent)));
  return __builtin_expect(Any(And(bad, mask)), false);
}
// For first, first + 1, ..., which are seldom near an end of the array.
MF_FUNCTION bool AnyOutside(i64 first, i64 extent, Mask mask) {
  return outside(first, extent - (kLanes - 1)) &&
         AnyOutside(Ramp(first, 1), extent, mask);
}

// While it lives, results are not flushed to zero, whatever the host has chosen.
struct GradualUnderflow {
#ifdef __SSE2__
  GradualUnderflow() { __builtin_ia32_ldmxcsr(before & ~0x8000); }
  ~GradualUnderflow() { __builtin_ia32_ldmxcsr(before); }
  const unsigned before = __builtin_ia32_stmxcsr();
#endif
};

// Asks for what a stream will need soon. It may lie beyond the array.
MF_FUNCTION void Prefetch(const void* now) {
  constexpr u64 kBytesAhead = 2048;
  __builtin_prefetch(reinterpret_cast<const void*>(u64(now) + kBytesAhead));
}

// The indices 0, step, 2*step, ..., which stay out of the vector registers.
struct Steps {
  i64 operator[](int k) const { return k * step; }
  i64 step;
};

// For a step that may turn out to be 1. `active` has a bit for each lane.
template <typename T>
MF_FUNCTION auto LoadStrided(const T* from, i64 step, unsigned active) {
  if (step == 1 && active == kAllBits) return Load(from);
  return GatherLanes(from, Steps{step}, active);
}
template <typename T, typename V>
MF_FUNCTION void StoreStrided(T* to, i64 step, V values, unsigned active) {
  if (step == 1) return StoreLanes(to, values, active);
  InLaneOrder(values, active, [&](int k, auto value) { to[k * step] = T(value); });
}
template <typename T, typename V>
MF_FUNCTION void AddStrided(T* to, i64 step, V values, unsigned active) {
  if (step == 1) return StoreLanes(to, Add(LoadStrided(to, 1, active), values), active);
  InLaneOrder(values, active, [&](int k, auto value) {
    to[k * step] = T(Add(decltype(value)(to[k * step]), value));
  });
}

template <typename T, typename V>
MF_FUNCTION void ScatterWith(T* base, I64 indices, V values, Mask mask, auto combine) {
  ForLanes(values, Bits(mask), [&](int k, auto value) {
    T& element = base[Lane(indices, k)];
    element = T(combine(decltype(value)(element), value));
  });
}

// Combines the lanes of a vector, half with half.
template <int kStep = kLanes / 2, typename V>
MF_FUNCTION auto Across(V values, auto combine) {
  if constexpr (kStep == 0) {
    return values[0];
  } else {
    const auto swapped = [&](auto... k) { return V{values[k ^ kStep]...}; };
    return Across<kStep / 2>(combine(values, swapped(MECHFUSE_LANES_FROM(0))), combine);
  }
}

// For a local array, of which each lane has its own.
template <typename V>
MF_FUNCTION V GatherLocal(const V* array, I64 indices, Mask mask) {
  V values{};
  for (int k = 0; k < kLanes; ++k) {
    if (Lane(mask, k)) SetLane(values, k, Lane(array[Lane(indices, k)], k));
  }
  return values;
}
template <typename V>
MF_FUNCTION void ScatterLocal(V* array, I64 indices, V values, Mask mask) {
  for (int k = 0; k < kLanes; ++k) {
    if (Lane(mask, k)) SetLane(array[Lane(indices, k)], k, Lane(values, k));
  }
}
MF_FUNCTION I64 Low32(I64 values) { return Convert<i64>(Convert<i32>(values)); }

}  // namespace mf
)";

constexpr EmbeddedFile kSimdHeaders[] = {
#include "simd_headers.inc"
};

}  // namespace

std::string SimdLibraryText(InstructionSet set) {
  // A set's own header is named after it, and no other set needs it.
  std::vector<std::string> skipped;
  for (const InstructionSet other : kInstructionSets) {
    if (other == set) continue;
    skipped.push_back(absl::StrCat("codegen/simd/", Name(other), ".h"));
  }
  return absl::StrCat(
      "#define MECHFUSE_LANES ", Lanes(set), "\n",
      ExpandIncludes(kSimdHeaders, {"codegen/simd/simd.h"}, skipped));
}

std::string VectorPrelude(InstructionSet set) {
  return absl::StrCat("\n", SimdLibraryText(set), kAccessFunctions);
}

std::string AsVector(const Operand& operand) {
  if (operand.is_pair) {
    return absl::StrCat("Half<", kPartMark, ">(", operand.text, ")");
  }
  if (operand.is_vector) return operand.text;
  if (operand.step.empty()) return CallText("Broadcast", operand.text);
  return CallText("mf::Ramp", operand.text, operand.step);
}

std::string AsPair(const Operand& operand) {
  if (operand.is_pair) return operand.text;
  if (!operand.is_vector) return CallText("Constant<F32Pair>", operand.text);
  return CallText("Join",
                  absl::StrReplaceAll(operand.text, {{kPartMark, kEvenMark}}),
                  absl::StrReplaceAll(operand.text, {{kPartMark, kOddMark}}));
}

absl::string_view VectorTypeName(DataType type, bool is_pair) {
  if (is_pair) return type == DataType::kBool ? "MaskPair" : "F32Pair";
  if (IsFloat(type)) return type == DataType::kFloat32 ? "F32" : "F64";
  return type == DataType::kBool ? "Mask" : "I64";
}

std::string VectorFunction(Op op, DataType type) {
  if (op == Op::kCast) {
    if (type == DataType::kBool) return "ToBool";
    return absl::StrCat("To", VectorTypeName(type));
  }
  if (op == Op::kFloorDiv) return "FloorDiv";
  if (op == Op::kMulAdd) return "MulAdd";
  std::string name;
  for (const absl::string_view part : absl::StrSplit(Name(op), '_')) {
    std::string word(part);
    word[0] = absl::ascii_toupper(static_cast<unsigned char>(word[0]));
    name += word;
  }
  return name;
}

std::string CombiningBy(Op reduction) {
  return absl::StrCat("[](auto a, auto b) { return ",
                      VectorFunction(reduction, DataType::kFloat64),
                      "(a, b); }");
}

}  // namespace mechfuse
