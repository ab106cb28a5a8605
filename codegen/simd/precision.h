// Tools of the vector math: polynomials, and sums without error.
#ifndef MECHFUSE_CODEGEN_SIMD_PRECISION_H_
#define MECHFUSE_CODEGEN_SIMD_PRECISION_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

constexpr int kExponentShift = 52;
constexpr int kExponentBias = 1023;

// Horner's rule over terms kFirst, kFirst + 2, and so on.
template <int kFirst, int kTerms>
MECHFUSE_INLINE F64 EveryOtherTerm(const double (&terms)[kTerms], F64 x) {
  const F64 first = Broadcast(terms[kFirst]);
  if constexpr (kFirst + 2 < kTerms) {
    return MulAdd(EveryOtherTerm<kFirst + 2>(terms, x), x, first);
  }
  return first;
}

// Even and odd terms form two chains in x^2, which run side by side.
template <int kTerms>
MECHFUSE_INLINE F64 Polynomial(const double (&terms)[kTerms], F64 x) {
  const F64 square = x * x;
  return MulAdd(EveryOtherTerm<1>(terms, square), x,
                EveryOtherTerm<0>(terms, square));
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

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_PRECISION_H_
