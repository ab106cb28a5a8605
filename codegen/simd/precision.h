// Tools of the vector math: polynomials, and sums and products without error.
#ifndef MECHFUSE_CODEGEN_SIMD_PRECISION_H_
#define MECHFUSE_CODEGEN_SIMD_PRECISION_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {

// The terms of a polynomial from kFirst on, by Horner's rule in x^2 over pairs
// of terms, which takes as many operations as in x and half as long.
template <int kFirst = 0, int kTerms>
MECHFUSE_INLINE F64 Polynomial(const double (&terms)[kTerms], F64 x, F64 x2) {
  F64 pair = Broadcast(terms[kFirst]);
  if constexpr (kFirst + 1 < kTerms) {
    pair = MulAdd(Broadcast(terms[kFirst + 1]), x, pair);
  }
  if constexpr (kFirst + 2 < kTerms) {
    return MulAdd(Polynomial<kFirst + 2>(terms, x, x2), x2, pair);
  }
  return pair;
}

// A number with about twice the usual precision: high + low.
struct Extended {
  F64 high;
  F64 low;
};

// Needs |a| >= |b|, or a = 0.
MECHFUSE_INLINE Extended ExactSum(F64 a, F64 b) {
  const F64 sum = a + b;
  return {sum, (a - sum) + b};
}

// Two parts of at most 26 bits each, whose products are exact.
MECHFUSE_INLINE Extended Halves(F64 x) {
  const F64 shifted = x * (0x1p27 + 1);
  const F64 high = shifted - (shifted - x);
  return {high, x - high};
}

MECHFUSE_INLINE Extended ExactProduct(F64 a, F64 b) {
  const F64 product = a * b;
  if constexpr (kHasFma) return {product, MulAdd(a, b, -product)};
  const Extended x = Halves(a);
  const Extended y = Halves(b);
  return {product, x.high * y.high - product + x.high * y.low + x.low * y.high +
                       x.low * y.low};
}

MECHFUSE_INLINE Extended Product(Extended a, F64 b) {
  const Extended product = ExactProduct(a.high, b);
  return {product.high, MulAdd(a.low, b, product.low)};
}

MECHFUSE_INLINE Extended Product(Extended a, Extended b) {
  const Extended product = Product(a, b.high);
  return {product.high, MulAdd(a.high, b.low, product.low)};
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_PRECISION_H_
