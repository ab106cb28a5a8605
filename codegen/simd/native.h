// What differs between the instruction sets. Each vector set defines Any, and
// overloads for the generic operations that its hardware does better.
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
MECHFUSE_INLINE bool All(T mask) {
  return !Any(Not(mask));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_NATIVE_H_
