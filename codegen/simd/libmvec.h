// The trigonometric, hyperbolic and error functions of whole vectors, from
// glibc's libmvec, which -lm links when it is needed. On x86 it has them all
// from glibc 2.35. Elsewhere libm.h serves, lane by lane.
#ifndef MECHFUSE_CODEGEN_SIMD_LIBMVEC_H_
#define MECHFUSE_CODEGEN_SIMD_LIBMVEC_H_

#include "mechfuse/codegen/simd/casts.h"
#include "mechfuse/codegen/simd/libm.h"

#if defined(__x86_64__) && defined(__GLIBC__) && MECHFUSE_LANES >= 4
#if __GLIBC_MINOR__ >= 35

// The x86 vector function ABI names a function by its instruction set, its
// lanes and a "v" for each operand.
#if MECHFUSE_LANES == 8 && defined(__AVX512F__)
#define MECHFUSE_VECTOR_ABI "_ZGVeN8"
#elif MECHFUSE_LANES == 4 && defined(__AVX2__)
#define MECHFUSE_VECTOR_ABI "_ZGVdN4"
#endif

#endif
#endif

#ifdef MECHFUSE_VECTOR_ABI

namespace mechfuse::simd {

using GlibcVector = double __attribute__((vector_size(8 * MECHFUSE_LANES)));

[[gnu::const]] GlibcVector GlibcAtan2(GlibcVector,
                                      GlibcVector) asm(MECHFUSE_VECTOR_ABI
                                                       "vv_atan2");

namespace {  // NOLINT(google-build-namespaces): see simd.h.

MECHFUSE_INLINE F64 Atan2(F64 y, F64 x) { return GlibcAtan2(y, x); }
MECHFUSE_INLINE F32 Atan2(F32 y, F32 x) {
  return ToF32(Atan2(ToF64(y), ToF64(x)));
}

MECHFUSE_INLINE F64 AsItIs(F64 x) { return x; }

// An error of a few last bits must not turn sqrt(1 - s*s) into a NaN. This
// order of operands keeps a NaN.
MECHFUSE_INLINE F64 WithinOne(F64 x) {
  return Min(Constant<F64>(1.0), Max(Constant<F64>(-1.0), x));
}

}  // namespace

#define MECHFUSE_FROM_LIBMVEC(Name, name, Finish)                             \
  [[gnu::const]] GlibcVector Glibc##Name(GlibcVector) asm(MECHFUSE_VECTOR_ABI \
                                                          "v_" #name);        \
  namespace {                                                                 \
  MECHFUSE_INLINE F64 Name(F64 x) { return Finish(Glibc##Name(x)); }          \
  MECHFUSE_INLINE F32 Name(F32 x) { return ToF32(Name(ToF64(x))); }           \
  }

// NOLINTBEGIN(google-build-namespaces): see simd.h.
MECHFUSE_FROM_LIBMVEC(Sin, sin, WithinOne)
MECHFUSE_FROM_LIBMVEC(Cos, cos, WithinOne)
MECHFUSE_FROM_LIBMVEC(Tan, tan, AsItIs)
MECHFUSE_FROM_LIBMVEC(Asin, asin, AsItIs)
MECHFUSE_FROM_LIBMVEC(Acos, acos, AsItIs)
MECHFUSE_FROM_LIBMVEC(Atan, atan, AsItIs)
MECHFUSE_FROM_LIBMVEC(Sinh, sinh, AsItIs)
MECHFUSE_FROM_LIBMVEC(Cosh, cosh, AsItIs)
MECHFUSE_FROM_LIBMVEC(Tanh, tanh, WithinOne)
MECHFUSE_FROM_LIBMVEC(Erf, erf, WithinOne)
MECHFUSE_FROM_LIBMVEC(Erfc, erfc, AsItIs)
// NOLINTEND(google-build-namespaces)

#undef MECHFUSE_FROM_LIBMVEC

}  // namespace mechfuse::simd

#endif

#endif  // MECHFUSE_CODEGEN_SIMD_LIBMVEC_H_
