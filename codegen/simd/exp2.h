// Exp2, from 2^x = 2^n 2^r with r = x - n. Unlike exp's, that difference is
// exact, so this takes a third fewer multiplications. Guarded algebra therefore
// writes its exponentials to the base 2.
//
// As in exp.h, n is a multiple of 1/16 for float64 on AVX-512, and else whole.
#ifndef MECHFUSE_CODEGEN_SIMD_EXP2_H_
#define MECHFUSE_CODEGEN_SIMD_EXP2_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/coefficients.h"
#include "mechfuse/codegen/simd/exp.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/precision.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// The bits of kRootsOfTwo[j], less what adding 16 n << 48 puts in the fraction.
constexpr auto kLoweredRoots = [] {
  struct {
    double values[16];
  } table{};
  for (uint64_t j = 0; j < 16; ++j) {
    table.values[j] = __builtin_bit_cast(
        double, __builtin_bit_cast(uint64_t, kRootsOfTwo[j]) - (j << 48));
  }
  return table;
}();

// Here kModerate promises that x is no NaN, and that |x| is at most 1017, or
// 122 in float32. Then an integer addition can scale the result.
template <Domain kDomain, typename V>
struct Exp2Stages {
  static constexpr bool kHasTable = kLanes == 8 && kIsDouble<V>;
  static constexpr const auto& kSeries = Either<kHasTable>(
      kShortExp2Series, Either<kIsDouble<V>>(kExp2Series, kFloatExp2Series));
  static constexpr int kTerms = sizeof(kSeries) / sizeof(double);
  // The last three stages each take a part of the series, down to these terms.
  static constexpr int kUpper = 2 * kTerms / 3 - 1;
  static constexpr int kLower = kTerms / 3 - 1;

  // Adding this rounds a number to the steps of n, and leaves their count in
  // the low bits, with the biases of two exponents if it needs two factors.
  static constexpr double kRounder =
      kHasTable ? 0x1.8p48
                : 1.5 * kCounter<V> +
                      (kDomain == kModerate ? 0 : 2 * kExponentBias<V>);

  static MECHFUSE_INLINE V Clamped(V x) {
    if constexpr (kDomain == kModerate) return x;
    // Beyond it, the rounded function is constant. This order keeps a NaN.
    constexpr double kLimit = kIsDouble<V> ? 1100 : 160;
    return Min(Constant<V>(kLimit), Max(Constant<V>(-kLimit), x));
  }

  // Horner's rule, from term kFrom - 1 down to term kTo.
  template <int kFrom, int kTo>
  static MECHFUSE_INLINE V Continued(V sum, V r) {
    if constexpr (kFrom == kTo) {
      return sum;
    } else {
      return Continued<kFrom - 1, kTo>(
          MulAdd(sum, r, Constant<V>(kSeries[kFrom - 1])), r);
    }
  }

  static MECHFUSE_INLINE V Stage(V x) {
    return Clamped(x) + Constant<V>(kRounder);
  }
  static MECHFUSE_INLINE V Stage(V x, V rounded) {
    return Clamped(x) - (rounded - Constant<V>(kRounder));
  }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*rounded*/, V r) {
    return Continued<kTerms - 1, kUpper>(Constant<V>(kSeries[kTerms - 1]), r);
  }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*rounded*/, V r, V upper) {
    return Continued<kUpper, kLower>(upper, r);
  }
  static MECHFUSE_INLINE V Stage(V /*x*/, V rounded, V r, V /*upper*/,
                                 V lower) {
    const V series = Continued<kLower, 0>(lower, r);
    const auto steps = AsUnsigned(rounded);
    if constexpr (kHasTable && kDomain == kModerate) {
      const V power = BitCast<V>(
          AsUnsigned(Lookup(kLoweredRoots.values, steps)) + (steps << 48));
      return MulAdd(power * r, series, power);
    } else if constexpr (kHasTable) {
      const V root = Lookup(kRootsOfTwo, steps);
      return Scale(MulAdd(root, series * r, root),
                   rounded - Constant<V>(kRounder));
    } else {
      const V fraction = MulAdd(series, r, Constant<V>(1.0));
      const auto both = steps << kExponentShift<V>;
      if constexpr (kDomain == kModerate) {
        return BitCast<V>(AsUnsigned(fraction) + both);
      }
      // Two factors, since 2^n itself may be out of range.
      const auto first = steps >> 1 << kExponentShift<V>;
      return fraction * BitCast<V>(first) * BitCast<V>(both - first);
    }
  }
};

template <Domain kDomain = kAnyArgument, FloatVector V>
MECHFUSE_INLINE V Exp2(V x) {
  return RemainingStages<Exp2Stages<kDomain, V>>(x);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_EXP2_H_
