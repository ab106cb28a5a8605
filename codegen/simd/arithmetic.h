// Logic, comparisons and arithmetic, for scalars and vectors alike. A set's own
// header may add faster overloads.
#ifndef MECHFUSE_CODEGEN_SIMD_ARITHMETIC_H_
#define MECHFUSE_CODEGEN_SIMD_ARITHMETIC_H_

#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// Wraps the result of a built-in comparison.
template <typename T>
MECHFUSE_INLINE auto AsBoolean(T compared) {
  if constexpr (Scalar<T>) {
    return compared;
  } else if constexpr (OneOf<T, I32Pair>) {
    return MaskPair{compared};
  } else {
    auto lanes = Convert<int64_t>(compared);
#if MECHFUSE_LANES == 2 && defined(__SSE2__) && !defined(__SSE4_1__)
    // Hides the comparison, or GCC 12 turns the bit operations on its result
    // into selections that it cannot expand, and crashes.
    asm("" : "+x"(lanes));
#endif
    return Mask{lanes};
  }
}

// Integers become unsigned, whose overflow is defined.
template <typename T>
MECHFUSE_INLINE auto Wrapping(T x) {
  if constexpr (Integer<T>) {
    return Convert<uint64_t>(x);
  } else {
    return x;
  }
}

MECHFUSE_INLINE bool Not(bool a) { return !a; }
MECHFUSE_INLINE bool And(bool a, bool b) { return a && b; }
MECHFUSE_INLINE bool Or(bool a, bool b) { return a || b; }
MECHFUSE_INLINE unsigned Bits(bool a) { return a ? 1 : 0; }

template <typename T>
MECHFUSE_INLINE T Select(bool condition, T a, T b) {
  return condition ? a : b;
}

#if MECHFUSE_LANES > 1
MECHFUSE_INLINE Mask Not(Mask a) { return {~a.lanes}; }
MECHFUSE_INLINE Mask And(Mask a, Mask b) { return {a.lanes & b.lanes}; }
MECHFUSE_INLINE Mask Or(Mask a, Mask b) { return {a.lanes | b.lanes}; }

template <typename T>
MECHFUSE_INLINE T Select(Mask condition, T a, T b) {
  if constexpr (Boolean<T>) {
    return Or(And(condition, a), And(Not(condition), b));
  } else if constexpr (OneOf<T, F32>) {
    return Convert<int32_t>(condition.lanes) ? a : b;
  } else if constexpr (kLanes == 2) {  // SSE2 cannot test 64-bit integers.
    return BitCast<T>((condition.lanes & BitCast<I64>(a)) |
                      (~condition.lanes & BitCast<I64>(b)));
  } else {
    return condition.lanes ? a : b;
  }
}

MECHFUSE_INLINE F32Pair Select(MaskPair condition, F32Pair a, F32Pair b) {
  return condition.lanes ? a : b;
}
#endif

template <typename T>
MECHFUSE_INLINE auto Lt(T a, T b) {
  return AsBoolean(a < b);
}
template <typename T>
MECHFUSE_INLINE auto Le(T a, T b) {
  return AsBoolean(a <= b);
}
template <typename T>
MECHFUSE_INLINE auto Gt(T a, T b) {
  return AsBoolean(a > b);
}
template <typename T>
MECHFUSE_INLINE auto Ge(T a, T b) {
  return AsBoolean(a >= b);
}
template <typename T>
MECHFUSE_INLINE auto Eq(T a, T b) {
  return AsBoolean(a == b);
}
template <typename T>
MECHFUSE_INLINE auto Ne(T a, T b) {
  return AsBoolean(a != b);
}
template <typename T>
MECHFUSE_INLINE T Min(T a, T b) {
  return a < b ? a : b;
}
template <typename T>
MECHFUSE_INLINE T Max(T a, T b) {
  return a > b ? a : b;
}
template <typename T>
MECHFUSE_INLINE T Neg(T a) {
  return T(-Wrapping(a));
}
template <typename T>
MECHFUSE_INLINE T Add(T a, T b) {
  return T(Wrapping(a) + Wrapping(b));
}
template <typename T>
MECHFUSE_INLINE T Sub(T a, T b) {
  return T(Wrapping(a) - Wrapping(b));
}
template <typename T>
MECHFUSE_INLINE T Mul(T a, T b) {
  return T(Wrapping(a) * Wrapping(b));
}
template <Float T>
MECHFUSE_INLINE T Div(T a, T b) {
  return a / b;
}

template <typename T>
MECHFUSE_INLINE T Abs(T a) {
  if constexpr (Integer<T>) {
    return a < 0 ? Neg(a) : a;
  } else if constexpr (Scalar<T>) {
    return static_cast<T>(__builtin_fabs(a));
  } else if constexpr (OneOf<T, F32>) {
    return BitCast<T>(BitCast<Vector<int32_t>>(a) & INT32_MAX);
  } else if constexpr (OneOf<T, F32Pair>) {
    return BitCast<T>(BitCast<I32Pair>(a) & INT32_MAX);
  } else {
    return BitCast<T>(BitCast<I64>(a) & INT64_MAX);
  }
}

// Of two zeros, the sum is -0 only if both are.
template <typename T>
MECHFUSE_INLINE T Maximum(T a, T b) {
  if constexpr (Integer<T>) {
    return Max(a, b);
  } else {
    const T larger = a > b ? a : b;
    const T tie = a == 0 ? a + b : a;
    // NOLINTNEXTLINE(misc-redundant-expression): true in the lanes of a NaN.
    return a != a ? a : (a == b ? tie : larger);
  }
}
template <typename T>
MECHFUSE_INLINE T Minimum(T a, T b) {
  if constexpr (Integer<T>) {
    return Min(a, b);
  } else {
    return -Maximum(-a, -b);
  }
}

template <Integer T>
MECHFUSE_INLINE T BitwiseAnd(T a, T b) {
  return a & b;
}
template <Integer T>
MECHFUSE_INLINE T BitwiseOr(T a, T b) {
  return a | b;
}
template <Integer T>
MECHFUSE_INLINE T BitwiseXor(T a, T b) {
  return a ^ b;
}
template <Integer T>
MECHFUSE_INLINE T LeftShift(T a, T b) {
  return (b & ~63) == 0 ? T(Wrapping(a) << Wrapping(b & 63)) : T{};
}
template <Integer T>
MECHFUSE_INLINE T RightShift(T a, T b) {
  return a >> ((b & ~63) == 0 ? b : Constant<T>(63));
}

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define MECHFUSE_HAS_FMA 1
#else
#define MECHFUSE_HAS_FMA 0
#endif

template <Float T>
MECHFUSE_INLINE T MulAdd(T a, T b, T c) {
  if constexpr (MECHFUSE_HAS_FMA == 0) {
    return a * b + c;
  } else if constexpr (OneOf<T, double>) {
    return __builtin_fma(a, b, c);
  } else if constexpr (OneOf<T, float>) {
    return __builtin_fmaf(a, b, c);
  } else {
#if __has_builtin(__builtin_elementwise_fma)
    return __builtin_elementwise_fma(a, b, c);
#else
    return EachLane([](auto... lanes) { return MulAdd(lanes...); }, a, b, c);
#endif
  }
}

template <Integer T>
MECHFUSE_INLINE T FloorDiv(T dividend, T divisor) {
  return EachLane(
      [](int64_t a, int64_t b) {
        if (b == 0 || b == -1) return Mul(a, b);
        return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      },
      dividend, divisor);
}

template <Integer T>
MECHFUSE_INLINE T Mod(T a, T b) {
  return b == 0 ? b : Sub(a, Mul(FloorDiv(a, b), b));
}

MECHFUSE_INLINE Mask AllLanes() { return Broadcast(true); }
MECHFUSE_INLINE Mask FirstLanes(int64_t count) {
  return Lt(LaneIndices(), Broadcast(count));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_ARITHMETIC_H_
