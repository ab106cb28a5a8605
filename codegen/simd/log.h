// Log of F64, from log(2^k (1 + f)) = k log 2 + 2 atanh(s) with s = f/(2 + f).
// That one division replaces a dozen polynomial terms.
#ifndef MECHFUSE_CODEGEN_SIMD_LOG_H_
#define MECHFUSE_CODEGEN_SIMD_LOG_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/coefficients.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/precision.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

constexpr double kInfinity = __builtin_inf();
constexpr double kNan = __builtin_nan("");

// x = 2^k (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2).
struct Decomposed {
  F64 k;
  F64 f;
};

// Unless x is positive and finite, the parts are harmless and meaningless.
MECHFUSE_INLINE Decomposed Decompose(F64 x) {
  constexpr auto kOne = __builtin_bit_cast(uint64_t, 1.0);
  constexpr auto kRootHalf = __builtin_bit_cast(uint64_t, 0.7071067811865476);
  // The low bits of this number count in ones.
  constexpr double kCounter = 0x1p52;

  const Mask subnormal = Lt(x, Broadcast(0x1p-1022));
  const U64 bits = BitCast<U64>(Select(subnormal, x * 0x1p52, x));
  const U64 exponent = (bits + (kOne - kRootHalf)) >> kExponentShift;
  const F64 bias = Select(subnormal, Broadcast(kCounter + kExponentBias + 52),
                          Broadcast(kCounter + kExponentBias));
  return {BitCast<F64>(exponent | BitCast<uint64_t>(kCounter)) - bias,
          BitCast<F64>(bits - (exponent << kExponentShift) + kOne) - 1};
}

// `usual` where x is positive and finite, and elsewhere any logarithm of x.
MECHFUSE_INLINE F64 WithLogLimits(F64 x, F64 usual) {
  const F64 limit =
      Select(Eq(x, F64{}), Broadcast(-kInfinity), Broadcast(kNan));
  return Select(Gt(x, F64{}), Select(Lt(x, Broadcast(kInfinity)), usual, x),
                limit);
}

// Since 2s = f - sf, the rounded quotient only enters a small correction.
MECHFUSE_INLINE F64 Log(F64 x) {
  const auto [k, f] = Decompose(x);
  const F64 s = f / (f + 2);
  const F64 z = s * s;
  const F64 series =
      MulAdd(Polynomial(kLogSeries, z), z, Broadcast(kTwoThirds[0]));
  const Extended leading = ExactSum(k * kLn2[0], f);
  const F64 trailing = MulAdd(k, Broadcast(kLn2[1]), leading.low);
  return WithLogLimits(
      x, leading.high + MulAdd(s, MulAdd(series, z, -f), trailing));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_LOG_H_
