// Tools of the vector math: formats, polynomials, and sums without error.
#ifndef MECHFUSE_CODEGEN_SIMD_PRECISION_H_
#define MECHFUSE_CODEGEN_SIMD_PRECISION_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

template <typename V>
concept FloatVector = Float<V> && !Scalar<V>;
template <typename V>
constexpr bool kIsDouble = OneOf<V, F64>;

template <typename V>
constexpr int kExponentShift = kIsDouble<V> ? 52 : 23;
template <typename V>
constexpr int kExponentBias = kIsDouble<V> ? 1023 : 127;
// The low bits of this number count in ones.
template <typename V>
constexpr double kCounter = kIsDouble<V> ? 0x1p52 : 0x1p23;

template <FloatVector V>
MECHFUSE_INLINE auto AsUnsigned(V x) {
  if constexpr (kIsDouble<V>) {
    return BitCast<U64>(x);
  } else {
    return BitCast<typename VectorType<uint32_t, sizeof(V) / 4>::Type>(x);
  }
}

// Horner's rule over terms kFirst, kFirst + 2, and so on.
template <const auto& kTerms, unsigned kFirst, typename V>
MECHFUSE_INLINE V EveryOtherTerm(V square) {
  const V first = Constant<V>(kTerms[kFirst]);
  if constexpr (kFirst + 2 < sizeof(kTerms) / sizeof(double)) {
    return MulAdd(EveryOtherTerm<kTerms, kFirst + 2>(square), square, first);
  }
  return first;
}

// A polynomial's odd and even terms form two chains, which run side by side.
template <const auto& kTerms, typename V>
MECHFUSE_INLINE V OddTerms(V x) {
  return EveryOtherTerm<kTerms, 1>(x * x);
}

template <const auto& kTerms, typename V>
MECHFUSE_INLINE V Polynomial(V x, V odd_terms) {
  return MulAdd(odd_terms, x, EveryOtherTerm<kTerms, 0>(x * x));
}

// Generated code puts other work between the stages of a long function. Each
// takes the argument and the results of those before it. They are plain vectors
// since GCC, in a large function, gives up keeping a structure in registers.
template <typename Function, typename... V>
MECHFUSE_INLINE auto RemainingStages(V... so_far) {
  if constexpr (sizeof...(so_far) == 5) {
    return Function::Stage(so_far...);
  } else {
    return RemainingStages<Function>(so_far..., Function::Stage(so_far...));
  }
}

// A number with about twice the usual precision: high + low.
template <typename V>
struct Sum {
  V high;
  V low;
};
using Extended = Sum<F64>;

// Needs |a| >= |b|, or a = 0.
template <typename V>
MECHFUSE_INLINE Sum<V> ExactSum(V a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_PRECISION_H_
