// Pow and Log10 of F64, from a logarithm of extended precision: exp(y log x)
// magnifies the logarithm's error up to 745 times. Without FMA, exact products
// cost so much that libm is faster, and these overloads are left out.
#ifndef MECHFUSE_CODEGEN_SIMD_POW_H_
#define MECHFUSE_CODEGEN_SIMD_POW_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/coefficients.h"
#include "mechfuse/codegen/simd/exp.h"
#include "mechfuse/codegen/simd/libm.h"
#include "mechfuse/codegen/simd/log.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/precision.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

#if MECHFUSE_HAS_FMA

MECHFUSE_INLINE Extended ExactProduct(F64 a, F64 b) {
  const F64 product = a * b;
  return {product, MulAdd(a, b, -product)};
}

MECHFUSE_INLINE Extended Product(Extended a, F64 b) {
  const Extended product = ExactProduct(a.high, b);
  return {product.high, MulAdd(a.low, b, product.low)};
}

MECHFUSE_INLINE Extended Product(Extended a, Extended b) {
  const Extended product = Product(a, b.high);
  return {product.high, MulAdd(a.high, b.low, product.low)};
}

// About 63 bits of log(x), for positive and finite x.
MECHFUSE_INLINE Extended ExtendedLog(F64 x) {
  const auto [k, f] = Decompose(x);
  const F64 reciprocal = 1 / (f + 2);
  const F64 s = f * reciprocal;
  const Extended sf = ExactProduct(s, f);
  const F64 s_error = (f - (s + s) - sf.high - sf.low) * reciprocal;

  const Extended square = ExactProduct(s, s);
  const F64 z = square.high;
  Extended series =
      ExactSum(Broadcast(kTwoThirds[0]),
               z * Polynomial<kLogSeries>(z, OddTerms<kLogSeries>(z)));
  series.low +=
      MulAdd(square.low, Broadcast(kLogSeries[0]), Broadcast(kTwoThirds[1]));
  const Extended cubic = Product(Product(square, s), series);

  const Extended linear = ExactSum(k * kLn2[0], s + s);
  const Extended sum = ExactSum(linear.high, cubic.high);
  const F64 derivative = 2 * (1 + MulAdd(z, z, z));  // Of 2 atanh(s).
  const F64 low = MulAdd(s_error, derivative, linear.low + sum.low + cubic.low);
  return ExactSum(sum.high, MulAdd(k, Broadcast(kLn2[1]), low));
}

MECHFUSE_INLINE F64 Log10(F64 x) {
  const Extended result = Product(
      ExtendedLog(x), Extended{Broadcast(kLog10E[0]), Broadcast(kLog10E[1])});
  return WithLogLimits(x, result.high + result.low);
}

MECHFUSE_INLINE F64 ExpOfExtended(Extended x) {
  using Stages = ExpStages<kExp, kAnyArgument, F64>;
  // Out of range, the low part may be anything.
  const F64 low =
      Select(Lt(Abs(x.high), Broadcast(-Stages::kLowest)), x.low, F64{});
  const F64 rounded = Stages::Stage(x.high);
  return RemainingStages<Stages>(x.high, rounded,
                                 Stages::Rest(x.high, rounded, low));
}

// x^y, given |x|^y.
MECHFUSE_INLINE F64 WithSignOfPower(F64 x, F64 y, F64 magnitude) {
  const Mask whole = Eq(Floor(y), y);
  const Mask odd = And(whole, Ne(Floor(y * 0.5), y * 0.5));
  const I64 sign = Select(odd, BitCast<I64>(x) & INT64_MIN, I64{});
  const Mask negative = And(Lt(x, F64{}), Gt(x, Broadcast(-kInfinity)));
  return Select(And(negative, Not(whole)), Broadcast(kNan),
                BitCast<F64>(BitCast<I64>(magnitude) ^ sign));
}

MECHFUSE_INLINE F64 Pow(F64 x, F64 y) {
  const F64 one = Broadcast(1.0);
  const F64 base = Abs(x);
  Extended log = ExtendedLog(base);
  log.high = WithLogLimits(base, log.high);
  const F64 magnitude = Select(Or(Eq(base, one), Eq(y, F64{})), one,
                               ExpOfExtended(Product(log, y)));
  return Any(Le(x, F64{})) ? WithSignOfPower(x, y, magnitude) : magnitude;
}

#endif

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_POW_H_
