#include "probe.h"

// A probe is built from SimdLibraryText, which then precedes this file.
#ifndef MECHFUSE_LANES
#include "mechfuse/codegen/simd/simd.h"
#endif

namespace mechfuse::simd {
namespace {

template <typename T>
constexpr int kLanesOf = Scalar<T> ? 1 : kLanes;

template <typename T>
[[gnu::noinline]] T Read(const int64_t* bits) {
  using Element = decltype(Lane(T{}, 0));
  T x{};
  for (int k = 0; k < kLanesOf<T>; ++k) {
    SetLane(x, k,
            Float<T> ? static_cast<Element>(BitCast<double>(bits[k]))
                     : static_cast<Element>(bits[k]));
  }
  return x;
}

template <typename T>
[[gnu::noinline]] void Write(T x, int64_t* bits) {
  for (int k = 0; k < kLanesOf<T>; ++k) {
    bits[k] = Float<T> ? BitCast<int64_t>(static_cast<double>(Lane(x, k)))
                       : static_cast<int64_t>(Lane(x, k));
  }
}

// Runs a captureless lambda on one, two or three operands of the given types.
template <typename Function, typename A, typename B = void, typename C = void>
void Run(Frame& frame) {
  const auto& [a, b, c] = frame.operands;
  if constexpr (OneOf<B, void>) {
    Write(Function{}(Read<A>(a)), frame.result);
  } else if constexpr (OneOf<C, void>) {
    Write(Function{}(Read<A>(a), Read<B>(b)), frame.result);
  } else {
    Write(Function{}(Read<A>(a), Read<B>(b), Read<C>(c)), frame.result);
  }
}

template <typename T>
constexpr const char* kTypeName = OneOf<T, bool>      ? "bool"
                                  : OneOf<T, int32_t> ? "i32"
                                  : OneOf<T, int64_t> ? "i64"
                                  : OneOf<T, float>   ? "f32"
                                                      : "f64";

template <typename T>
using VectorOf = decltype(Broadcast(T{}));

struct Lister {
  template <typename... Operands, typename Function>
  void Operation(const char* name, Function /*function*/) const {
    const char* type = nullptr;
    ((type = kTypeName<Operands>), ...);
    add(context, {name, type, Run<Function, VectorOf<Operands>...>,
                  Run<Function, Operands...>});
  }

  template <typename T>
  void Other(const char* name, Kernel kernel) const {
    add(context, {name, kTypeName<T>, kernel, nullptr});
  }

  void (*add)(void*, ProbeEntry);
  void* context;
};

#define OPERATION(Name, ...) \
  list.Operation<__VA_ARGS__>(#Name, [](auto... x) { return Name(x...); })

template <typename T>
void ListForAnyType(const Lister& list) {
  OPERATION(Select, bool, T, T);
  OPERATION(ToBool, T);
  OPERATION(ToI64, T);
  OPERATION(ToF32, T);
  OPERATION(ToF64, T);
  list.Other<T>("Broadcast", [](Frame& frame) {
    Write(Broadcast(Read<T>(frame.operands[0])), frame.result);
  });
}

template <typename T>
void ListForNumbers(const Lister& list) {
  ListForAnyType<T>(list);
  OPERATION(Neg, T);
  OPERATION(Abs, T);
  OPERATION(Add, T, T);
  OPERATION(Sub, T, T);
  OPERATION(Mul, T, T);
  OPERATION(Min, T, T);
  OPERATION(Max, T, T);
  OPERATION(Minimum, T, T);
  OPERATION(Maximum, T, T);
  OPERATION(Lt, T, T);
  OPERATION(Le, T, T);
  OPERATION(Gt, T, T);
  OPERATION(Ge, T, T);
  OPERATION(Eq, T, T);
  OPERATION(Ne, T, T);
}

template <typename T>
void ListForFloats(const Lister& list) {
  ListForNumbers<T>(list);
  OPERATION(Div, T, T);
  OPERATION(MulAdd, T, T, T);
  OPERATION(Pow, T, T);
  OPERATION(Sqrt, T);
  OPERATION(Exp, T);
  OPERATION(Exp2, T);
  OPERATION(Expm1, T);
  OPERATION(Exprelr, T);
  OPERATION(Log, T);
  OPERATION(Log10, T);
  OPERATION(Floor, T);
  OPERATION(Ceil, T);
  OPERATION(Fmod, T, T);
  OPERATION(Sin, T);
  OPERATION(Cos, T);
  OPERATION(Tan, T);
  OPERATION(Asin, T);
  OPERATION(Acos, T);
  OPERATION(Atan, T);
  OPERATION(Atan2, T, T);
  OPERATION(Sinh, T);
  OPERATION(Cosh, T);
  OPERATION(Tanh, T);
  OPERATION(Erf, T);
  OPERATION(Erfc, T);
  OPERATION(Round, T);
}

// The operands of a memory access are its mask, indices and values.
template <typename T>
struct Access {
  explicit Access(Frame& frame)
      : base(static_cast<T*>(frame.memory)),
        mask(Read<Mask>(frame.operands[0])),
        indices(Read<I64>(frame.operands[1])),
        values(Read<Values<T>>(frame.operands[2])) {
    Store(index_array, indices);
  }

  template <Order kOrder>
  Places<int32_t> At() const {
    return Locate<kOrder>(index_array, Bits(mask));
  }

  T* base;
  Mask mask;
  I64 indices;
  Values<T> values;
  int32_t index_array[kLanes] = {};
};

#define ACCESS(name, statement)          \
  list.Other<T>(name, [](Frame& frame) { \
    const Access<T> a(frame);            \
    statement;                           \
  })

template <typename T>
void ListForMemory(const Lister& list) {
  ACCESS("Load", Write(Load(a.base), frame.result));
  ACCESS("MaskedLoad", Write(Load(a.base, a.mask), frame.result));
  ACCESS("Gather", Write(Gather(a.base, a.indices, a.mask), frame.result));
  ACCESS("Store", Store(a.base, a.values));
  ACCESS("MaskedStore", Store(a.base, a.values, a.mask));
  ACCESS("Scatter", Scatter(a.base, a.indices, a.values, a.mask));
  ACCESS("ScatterAdd", ScatterAdd(a.base, a.indices, a.values, a.mask));
  ACCESS("UniqueGather",
         Write(Gather(a.base, a.template At<kUniqueSorted>()), frame.result));
  ACCESS("UniqueScatter",
         Scatter(a.base, a.template At<kUniqueSorted>(), a.values));
  ACCESS("UniqueScatterAdd",
         ScatterAdd(a.base, a.template At<kUniqueSorted>(), a.values));
  ACCESS("SortedScatterAdd",
         ScatterAdd(a.base, a.template At<kSorted>(), a.values));
}

#if MECHFUSE_LANES > 1
#define VARIANT(name, expression)                      \
  list.Other<T>(name, [](Frame& frame) {               \
    const auto x = Read<Vector<T>>(frame.operands[0]); \
    Write(expression, frame.result);                   \
  })

// Other forms of the plain functions.
template <typename T>
void ListVariants(const Lister& list) {
  VARIANT("ModerateExp", Exp<kModerate>(x));
  VARIANT("ModerateExp2", Exp2<kModerate>(x));
  VARIANT("ModerateExpm1", Expm1<kModerate>(x));
  VARIANT("ModerateExprelr", Exprelr<kModerate>(x));
  if constexpr (OneOf<T, float>) {
    VARIANT("PairedExp", Half<0>(Exp(Join(x, -x))));
    VARIANT("PairedExpm1", Half<1>(Expm1(Join(-x, x))));
    VARIANT("PairedExprelr", Half<2>(Exprelr(Join(x, -x))));
    VARIANT("PairedLog", Half<3>(Log(Join(-x, x))));
  }
}
#endif

void ListAll(const Lister& list) {
  ListForAnyType<bool>(list);
  OPERATION(Not, bool);
  OPERATION(And, bool, bool);
  OPERATION(Or, bool, bool);
  OPERATION(Any, bool);
  OPERATION(All, bool);
  list.Other<int64_t>("FirstLanes", [](Frame& frame) {
    Write(FirstLanes(frame.operands[0][0]), frame.result);
  });
  list.Other<int64_t>("LaneIndices",
                      [](Frame& frame) { Write(LaneIndices(), frame.result); });

  ListForNumbers<int64_t>(list);
  OPERATION(FloorDiv, int64_t, int64_t);
  OPERATION(Mod, int64_t, int64_t);
  OPERATION(BitwiseAnd, int64_t, int64_t);
  OPERATION(BitwiseOr, int64_t, int64_t);
  OPERATION(BitwiseXor, int64_t, int64_t);
  OPERATION(LeftShift, int64_t, int64_t);
  OPERATION(RightShift, int64_t, int64_t);
  ListForFloats<float>(list);
  ListForFloats<double>(list);

#if MECHFUSE_LANES > 1
  ListVariants<float>(list);
  ListVariants<double>(list);
#endif

  ListForMemory<int32_t>(list);
  ListForMemory<int64_t>(list);
  ListForMemory<float>(list);
  ListForMemory<double>(list);
}

}  // namespace
}  // namespace mechfuse::simd

int mechfuse::ListProbeEntries(void (*add)(void*, ProbeEntry), void* context) {
  simd::ListAll({add, context});
  return simd::kLanes;
}
