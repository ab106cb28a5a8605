// Exp, Expm1 and Exprelr of F64, from exp(x) = 2^n exp(r) with r = x - n log 2.
//
// On AVX-512, n is a multiple of 1/16, and two registers hold the table of its
// fractional powers. The other sets have no such look-up, so n is whole and the
// polynomial is longer. No argument takes a branch.
#ifndef MECHFUSE_CODEGEN_SIMD_EXP_H_
#define MECHFUSE_CODEGEN_SIMD_EXP_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/coefficients.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/precision.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// Beyond these, the rounded functions are constant.
constexpr double kExpOverflow = 710;
constexpr double kExpUnderflow = -746;
constexpr double kExpm1Saturation = -40;

// Adding this rounds a number to the steps of n, and leaves their count in the
// low bits. A whole n also gets the bias of two exponent fields.
constexpr double kRounder =
    kLanes == 8 ? 0x1.8p48 : 0x1.8p52 + 2 * kExponentBias;

struct Reduced {
  F64 n;
  U64 steps;
  F64 rest;  // x - n kLn2[0], exactly.
};

MECHFUSE_INLINE Reduced Reduce(F64 x, double lowest) {
  constexpr double kLog2E = 1 / (kLn2[0] + kLn2[1]);
  // This order of operands keeps a NaN.
  x = Min(Broadcast(kExpOverflow), Max(Broadcast(lowest), x));
  const F64 rounded = MulAdd(x, Broadcast(kLog2E), Broadcast(kRounder));
  const F64 n = rounded - kRounder;
  return {n, BitCast<U64>(rounded), MulAdd(n, Broadcast(-kLn2[0]), x)};
}

// What r has beyond `rest`, plus `addend`.
MECHFUSE_INLINE F64 AddTrailingPart(Reduced x, F64 addend) {
  return MulAdd(x.n, Broadcast(-kLn2[1]), addend);
}

#if MECHFUSE_LANES == 8

// 2^n exp(r).
MECHFUSE_INLINE F64 Reconstruct(Reduced x, F64 r) {
  const F64 slope = MulAdd(Polynomial(kShortExpSeries, r), r, Broadcast(1.0));
  const F64 excess = MulAdd(slope, r, Lookup(kRootErrors, x.steps));
  const F64 root = Lookup(kRootsOfTwo, x.steps);
  return Scale(MulAdd(root, excess, root), x.n);
}

// (2^n exp(r) - 1)/2, where r = x.rest + trailing.
MECHFUSE_INLINE F64 ReconstructHalfExpm1(Reduced x, F64 r, F64 trailing) {
  const F64 small = MulAdd(Polynomial(kShortExpm1Series, r), r * r,
                           trailing + Lookup(kRootErrors, x.steps));
  const F64 half = Scale(Lookup(kRootsOfTwo, x.steps), x.n - 1);
  return MulAdd(half, x.rest + small, half - 0.5);
}

#else

// 2^n exp(r). Two factors, since 2^n itself may be out of range.
MECHFUSE_INLINE F64 Reconstruct(Reduced x, F64 r) {
  const F64 excess = MulAdd(Polynomial(kExpSeries, r), r * r, r);
  const U64 first = x.steps >> 1 << kExponentShift;
  const U64 second = (x.steps << kExponentShift) - first;
  return MulAdd(BitCast<F64>(first), excess, BitCast<F64>(first)) *
         BitCast<F64>(second);
}

// (2^n exp(r) - 1)/2, where r = x.rest + trailing.
MECHFUSE_INLINE F64 ReconstructHalfExpm1(Reduced x, F64 r, F64 trailing) {
  const F64 small = MulAdd(Polynomial(kExpm1Series, r), r * r, trailing);
  const F64 half =
      BitCast<F64>((x.steps - (kExponentBias + 1)) << kExponentShift);
  return MulAdd(half, small, MulAdd(half, x.rest, half - 0.5));
}

#endif

MECHFUSE_INLINE F64 Exp(F64 x) {
  const Reduced reduced = Reduce(x, kExpUnderflow);
  return Reconstruct(reduced, AddTrailingPart(reduced, reduced.rest));
}

// Goes through half the result, so that 2^n cannot overflow before the result
// does. That loses the last bit of a subnormal, and the sign of a zero.
MECHFUSE_INLINE F64 Expm1OfNormal(F64 x) {
  const Reduced reduced = Reduce(x, kExpm1Saturation);
  const F64 half = ReconstructHalfExpm1(
      reduced, AddTrailingPart(reduced, reduced.rest), reduced.n * -kLn2[1]);
  return half + half;
}

MECHFUSE_INLINE F64 Expm1(F64 x) {
  return Select(Lt(Abs(x), Broadcast(0x1p-54)), x, Expm1OfNormal(x));
}

MECHFUSE_INLINE F64 Exprelr(F64 x) {
  const F64 one = Broadcast(1.0);
  return Select(Eq(one + x, one), one, x / Expm1OfNormal(x));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_EXP_H_
