// The AVX2 set, through builtins that GCC and Clang share.
#ifndef MECHFUSE_CODEGEN_SIMD_AVX2_H_
#define MECHFUSE_CODEGEN_SIMD_AVX2_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/types.h"
#include "mechfuse/codegen/simd/x86.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

MECHFUSE_INLINE unsigned Bits(Mask mask) {
  return __builtin_ia32_movmskpd256(BitCast<F64>(mask));
}

MECHFUSE_INLINE F64 Min(F64 a, F64 b) { return __builtin_ia32_minpd256(a, b); }
MECHFUSE_INLINE F64 Max(F64 a, F64 b) { return __builtin_ia32_maxpd256(a, b); }
MECHFUSE_INLINE F32Pair Min(F32Pair a, F32Pair b) {
  return __builtin_ia32_minps256(a, b);
}
MECHFUSE_INLINE F32Pair Max(F32Pair a, F32Pair b) {
  return __builtin_ia32_maxps256(a, b);
}
MECHFUSE_INLINE F64 Round(F64 x) {
  return __builtin_ia32_roundpd256(x, kRoundToEven);
}
MECHFUSE_INLINE F64 Floor(F64 x) {
  return __builtin_ia32_roundpd256(x, kRoundDown);
}
MECHFUSE_INLINE F64 Ceil(F64 x) {
  return __builtin_ia32_roundpd256(x, kRoundUp);
}

MECHFUSE_INLINE F64 Sqrt(F64 x) {
#if __has_builtin(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x);
#else
  return __builtin_ia32_sqrtpd256(x);
#endif
}

#if !__has_builtin(__builtin_elementwise_fma)
MECHFUSE_INLINE F64 MulAdd(F64 a, F64 b, F64 c) {
  return __builtin_ia32_vfmaddpd256(a, b, c);
}
MECHFUSE_INLINE F32 MulAdd(F32 a, F32 b, F32 c) {
  return __builtin_ia32_vfmaddps(a, b, c);
}
MECHFUSE_INLINE F32Pair MulAdd(F32Pair a, F32Pair b, F32Pair c) {
  return __builtin_ia32_vfmaddps256(a, b, c);
}
#endif

// The other lanes are those of `kept`. There is no StoreActive, since AMD's
// masked stores take longer than a loop over the lanes.
MECHFUSE_INLINE F64 LoadActive(const double* from, Mask mask, F64 kept) {
  return Select(mask,
                __builtin_ia32_maskloadpd256(reinterpret_cast<const F64*>(from),
                                             BitCast<LongLongs>(mask)),
                kept);
}
MECHFUSE_INLINE F32 LoadActive(const float* from, Mask mask, F32 kept) {
  return Select(mask,
                __builtin_ia32_maskloadps(reinterpret_cast<const F32*>(from),
                                          Convert<int32_t>(mask.lanes)),
                kept);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_AVX2_H_
