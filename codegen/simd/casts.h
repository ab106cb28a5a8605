// Conversions between the types, as graph/value.h's Convert defines them.
#ifndef MECHFUSE_CODEGEN_SIMD_CASTS_H_
#define MECHFUSE_CODEGEN_SIMD_CASTS_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

template <typename T>
MECHFUSE_INLINE auto ToBool(T x) {
  if constexpr (Boolean<T>) {
    return x;
  } else {
    return Ne(x, T{});
  }
}

template <typename Element, typename T>
MECHFUSE_INLINE auto ToNumber(T x) {
  if constexpr (Boolean<T> && !Scalar<T>) {
    return Select(x, Broadcast(Element{1}), Vector<Element>{});
  } else {
    return Convert<Element>(x);
  }
}

template <typename T>
MECHFUSE_INLINE auto ToF64(T x) {
  if constexpr (kLanes == 4 && OneOf<T, I64>) {
    // AVX2 has no such conversion. Each half of the bits, under a suitable
    // exponent, is a float64 already, and their sum rounds once.
    const U64 bits = Convert<uint64_t>(x);
    const U64 low = (bits & 0xffffffff) | BitCast<uint64_t>(0x1p52);
    const U64 high = (bits >> 32) ^ BitCast<uint64_t>(0x1p84 + 0x1p63);
    return BitCast<F64>(high) - (0x1p84 + 0x1p63 + 0x1p52) + BitCast<F64>(low);
  } else {
    return ToNumber<double>(x);
  }
}

// Clang on Arm converts integers through float64, which would round twice. So
// the bits that float64 may lack are first gathered into the lowest that it
// has.
template <typename T>
MECHFUSE_INLINE auto ToF32(T x) {
  if constexpr (Integer<T>) {
    constexpr int64_t kLowBits = 0x7ff;
    const T gathered = (x | ((x & kLowBits) + kLowBits)) & ~kLowBits;
    x = Select(Gt(Abs(x), Constant<T>(int64_t{1} << 53)), gathered, x);
  }
  return ToNumber<float>(x);
}

template <typename T>
MECHFUSE_INLINE auto ToI64(T x) {
  if constexpr (Float<T>) {
    // AVX2 only converts to 32 bits, which serve for a table's index.
    if (kLanes == 4 && MECHFUSE_LIKELY(All(Lt(Abs(x), Constant<T>(0x1p31))))) {
      return Convert<int64_t>(Convert<int32_t>(x));
    }
    const T limit = Constant<T>(0x1p63);
    const auto fitting = Convert<int64_t>(Select(Lt(Abs(x), limit), x, T{}));
    using Result = decltype(Convert<int64_t>(x));
    return Select(Ge(x, limit), Constant<Result>(INT64_MAX),
                  Select(Le(x, -limit), Constant<Result>(INT64_MIN), fitting));
  } else {
    return ToNumber<int64_t>(x);
  }
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_CASTS_H_
