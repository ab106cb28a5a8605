// What differs between the instruction sets. Each vector set defines Bits,
// with bit k for lane k of a mask, and overloads for the generic operations
// that its hardware does better.
#ifndef MECHFUSE_CODEGEN_SIMD_NATIVE_H_
#define MECHFUSE_CODEGEN_SIMD_NATIVE_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/types.h"

#if MECHFUSE_LANES == 2
#include "mechfuse/codegen/simd/portable.h"
#elif MECHFUSE_LANES == 4
#include "mechfuse/codegen/simd/avx2.h"
#elif MECHFUSE_LANES == 8
#include "mechfuse/codegen/simd/avx512.h"
#endif

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

template <Boolean T>
MECHFUSE_INLINE bool Any(T mask) {
  return Bits(mask) != 0;
}

template <Boolean T>
MECHFUSE_INLINE bool All(T mask) {
  return Bits(mask) == (Scalar<T> ? 1 : kAllBits);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_NATIVE_H_
