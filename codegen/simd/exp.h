// Exp, Expm1 and Exprelr, from exp(x) = 2^n exp(r) with r = x - n log 2.
//
// For float64 on AVX-512, n is a multiple of 1/16, and two registers hold the
// table of its fractional powers. The other sets have no cheap look-up, so n is
// whole and the polynomial is longer. No argument takes a branch.
#ifndef MECHFUSE_CODEGEN_SIMD_EXP_H_
#define MECHFUSE_CODEGEN_SIMD_EXP_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/coefficients.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/precision.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// kModerate promises that |x| is at most 705, or 85 in float32, or that x is
// NaN. That spares the handling of overflow and underflow.
enum Domain { kAnyArgument, kModerate };

enum Exponential { kExp, kExpm1, kExprelr };

template <Exponential kFunction, Domain kDomain, typename V>
struct ExpStages {
  static constexpr bool kHasTable = kLanes == 8 && kIsDouble<V>;
  static constexpr const auto& kLog2 = Either<kIsDouble<V>>(kLn2, kFloatLn2);
  static constexpr const auto& kSeries = Either<kHasTable>(
      Either < kFunction == kExp > (kShortExpSeries, kShortExpm1Series),
      Either<kIsDouble<V>>(kExpSeries, kFloatExpSeries));

  // In float32, exp(x) overflows well before x/exp(x) underflows.
  static constexpr bool kHasTail =
      kFunction == kExprelr && kDomain == kAnyArgument && !kIsDouble<V>;

  // See ShrunkMinusOne.
  static constexpr int kShrink = kDomain == kModerate ? 0 : (kHasTail ? 40 : 1);
  static constexpr double kShrunkOne = 1.0 / (int64_t{1} << kShrink);

  // Beyond these, the rounded function is constant.
  static constexpr double kHighest = kIsDouble<V> ? 710 : (kHasTail ? 110 : 89);
  static constexpr double kLowest = kFunction == kExp
                                        ? (kIsDouble<V> ? -746 : -104)
                                        : (kIsDouble<V> ? -40 : -20);

  // Adding this rounds a number to the steps of n, and leaves their count in
  // the low bits. A whole n also gets the bias of each exponent that it enters.
  static constexpr double kRounder =
      kHasTable ? 0x1.8p48
                : 1.5 * kCounter<V> +
                      (kDomain == kModerate ? 1 : 2) * kExponentBias<V>;

  static MECHFUSE_INLINE V Clamped(V x) {
    if constexpr (kDomain == kModerate) return x;
    // This order of operands keeps a NaN.
    return Min(Constant<V>(kHighest), Max(Constant<V>(kLowest), x));
  }

  static MECHFUSE_INLINE V N(V rounded) {
    return rounded - Constant<V>(kRounder);
  }

  // r for the argument x + low, or for x if there is no `low`.
  static MECHFUSE_INLINE V Rest(V x, V rounded, OneOf<V> auto... low) {
    const V exact = MulAdd(N(rounded), Constant<V>(-kLog2[0]), Clamped(x));
    const V trailing = Constant<V>(-kLog2[1]);
    if constexpr (kHasTable && (kFunction != kExp || sizeof...(low) > 0)) {
      const V error = Lookup(kRootErrors, AsUnsigned(rounded));
      return exact + MulAdd(N(rounded), trailing, (error + ... + low));
    } else if constexpr (sizeof...(low) > 0) {
      return exact + MulAdd(N(rounded), trailing, low...);
    } else {
      return MulAdd(N(rounded), trailing, exact);
    }
  }

  // 2^(n - kShrink).
  static MECHFUSE_INLINE V Power(V rounded) {
    if constexpr (kHasTable) {
      return Scale(Lookup(kRootsOfTwo, AsUnsigned(rounded)),
                   kDomain == kModerate ? N(rounded) : N(rounded) - 1);
    } else {
      constexpr unsigned kSurplus =
          kDomain == kModerate ? 0 : kExponentBias<V> + kShrink;
      return BitCast<V>((AsUnsigned(rounded) - kSurplus) << kExponentShift<V>);
    }
  }

  // 2^n (1 + excess).
  static MECHFUSE_INLINE V Scaled(V rounded, V excess) {
    const auto steps = AsUnsigned(rounded);
    if constexpr (kHasTable) {
      const V root = Lookup(kRootsOfTwo, steps);
      return Scale(MulAdd(root, excess, root), N(rounded));
    } else if constexpr (kDomain == kModerate) {
      return MulAdd(Power(rounded), excess, Power(rounded));
    } else {
      // Two factors, since 2^n itself may be out of range.
      const auto first = steps >> 1 << kExponentShift<V>;
      const auto both = steps << kExponentShift<V>;
      return MulAdd(BitCast<V>(first), excess, BitCast<V>(first)) *
             BitCast<V>(both - first);
    }
  }

  // That minus 1, times kShrunkOne, so that 2^n cannot overflow too soon.
  static MECHFUSE_INLINE V ShrunkMinusOne(V rounded, V excess) {
    const V power = Power(rounded);
    return MulAdd(power, excess, power - Constant<V>(kShrunkOne));
  }

  // At its full size, but without the sign of a zero or the last bit of a
  // subnormal.
  static MECHFUSE_INLINE V ScaledMinusOne(V rounded, V excess) {
    const V result = ShrunkMinusOne(rounded, excess);
    return kDomain == kModerate ? result : result + result;
  }

  static MECHFUSE_INLINE V Stage(V x) {
    return MulAdd(Clamped(x), Constant<V>(1 / (kLn2[0] + kLn2[1])),
                  Constant<V>(kRounder));
  }
  static MECHFUSE_INLINE V Stage(V x, V rounded) { return Rest(x, rounded); }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*rounded*/, V r) {
    return OddTerms<kSeries>(r);
  }
  static MECHFUSE_INLINE V Stage(V /*x*/, V /*rounded*/, V r, V odd_terms) {
    return Polynomial<kSeries>(r, odd_terms);
  }
  static MECHFUSE_INLINE V Stage(V x, V rounded, V r, V /*odd*/, V series) {
    const V excess = MulAdd(series, r * r, r);
    if constexpr (kFunction == kExp) {
      return Scaled(rounded, excess);
    } else if constexpr (kHasTail) {
      const V one = Constant<V>(1.0);
      // The product with zero makes +Inf a NaN, as Inf/Inf is.
      const V above =
          MulAdd(Min(Constant<V>(kHighest), x), Constant<V>(kShrunkOne),
                 Max(Constant<V>(kLowest), x) * V{});
      return Select(Eq(one + x, one), one,
                    above / ShrunkMinusOne(rounded, excess));
    } else if constexpr (kFunction == kExprelr) {
      const V one = Constant<V>(1.0);
      return Select(Eq(one + x, one), one, x / ScaledMinusOne(rounded, excess));
    } else if constexpr (kDomain == kModerate) {
      const auto sign = AsUnsigned(x) & AsUnsigned(Constant<V>(-0.0));
      return BitCast<V>(AsUnsigned(ScaledMinusOne(rounded, excess)) | sign);
    } else {
      return Select(Lt(Abs(x), Constant<V>(0x1p-54)), x,
                    ScaledMinusOne(rounded, excess));
    }
  }
};

template <Domain kDomain = kAnyArgument, FloatVector V>
MECHFUSE_INLINE V Exp(V x) {
  return RemainingStages<ExpStages<kExp, kDomain, V>>(x);
}

template <Domain kDomain = kAnyArgument, FloatVector V>
MECHFUSE_INLINE V Expm1(V x) {
  return RemainingStages<ExpStages<kExpm1, kDomain, V>>(x);
}

template <Domain kDomain = kAnyArgument, FloatVector V>
MECHFUSE_INLINE V Exprelr(V x) {
  return RemainingStages<ExpStages<kExprelr, kDomain, V>>(x);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_EXP_H_
