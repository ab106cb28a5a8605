// Log, from log(2^k (1 + f)) = k log 2 + 2 atanh(s) with s = f/(2 + f). That
// one division replaces a dozen polynomial terms.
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
template <typename V>
struct Decomposed {
  V k;
  V f;
};

// Unless x is positive and finite, the parts are harmless and meaningless.
template <typename V>
MECHFUSE_INLINE Decomposed<V> Decompose(V x) {
  constexpr int kShift = kExponentShift<V>;
  constexpr double kBias = kCounter<V> + kExponentBias<V>;
  const auto one = AsUnsigned(Constant<V>(1.0));
  const auto root_half = AsUnsigned(Constant<V>(0.7071067811865476));
  const V counter = Constant<V>(kCounter<V>);

  const auto subnormal =
      Lt(x, Constant<V>(kIsDouble<V> ? 0x1p-1022 : 0x1p-126));
  const auto bits = AsUnsigned(Select(subnormal, x * counter, x));
  const auto exponent = (bits + (one - root_half)) >> kShift;
  const V bias =
      Select(subnormal, Constant<V>(kBias + kShift), Constant<V>(kBias));
  return {BitCast<V>(exponent | AsUnsigned(counter)) - bias,
          BitCast<V>(bits - (exponent << kShift) + one) - 1};
}

// `usual` where x is positive and finite, and elsewhere any logarithm of x.
template <typename V>
MECHFUSE_INLINE V WithLogLimits(V x, V usual) {
  const V limit =
      Select(Eq(x, V{}), Constant<V>(-kInfinity), Constant<V>(kNan));
  return Select(Gt(x, V{}), Select(Lt(x, Constant<V>(kInfinity)), usual, x),
                limit);
}

template <typename V>
struct LogStages {
  static constexpr const auto& kLog2 = Either<kIsDouble<V>>(kLn2, kFloatLn2);
  static constexpr const auto& kSeries =
      Either<kIsDouble<V>>(kLogSeries, kFloatLogSeries);

  static MECHFUSE_INLINE V Stage(V x) { return Decompose(x).f; }
  static MECHFUSE_INLINE V Stage(V /*x*/, V f) { return f / (f + 2); }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*f*/, V s) {
    return OddTerms<kSeries>(s * s);
  }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*f*/, V s, V odd_terms) {
    return MulAdd(Polynomial<kSeries>(s * s, odd_terms), s * s,
                  Constant<V>(kTwoThirds[0]));
  }
  // Since 2s = f - sf, the rounded quotient only enters a small correction.
  static MECHFUSE_INLINE V Stage(V x, V f, V s, V /*odd*/, V series) {
    const V k = Decompose(x).k;
    const Sum<V> leading = ExactSum(k * Constant<V>(kLog2[0]), f);
    const V trailing = MulAdd(k, Constant<V>(kLog2[1]), leading.low);
    return WithLogLimits(
        x, leading.high + MulAdd(s, MulAdd(series, s * s, -f), trailing));
  }
};

template <FloatVector V>
MECHFUSE_INLINE V Log(V x) {
  return RemainingStages<LogStages<V>>(x);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_LOG_H_
