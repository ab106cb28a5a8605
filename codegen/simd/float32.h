// The math functions of F32 that are those of F64, rounded.
#ifndef MECHFUSE_CODEGEN_SIMD_FLOAT32_H_
#define MECHFUSE_CODEGEN_SIMD_FLOAT32_H_

#include "mechfuse/codegen/simd/casts.h"
#include "mechfuse/codegen/simd/libm.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/pow.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

MECHFUSE_INLINE F32 Sqrt(F32 x) { return ToF32(Sqrt(ToF64(x))); }
MECHFUSE_INLINE F32 Floor(F32 x) { return ToF32(Floor(ToF64(x))); }
MECHFUSE_INLINE F32 Ceil(F32 x) { return ToF32(Ceil(ToF64(x))); }
MECHFUSE_INLINE F32 Round(F32 x) { return ToF32(Round(ToF64(x))); }
MECHFUSE_INLINE F32 Log10(F32 x) { return ToF32(Log10(ToF64(x))); }
MECHFUSE_INLINE F32 Pow(F32 x, F32 y) { return ToF32(Pow(ToF64(x), ToF64(y))); }

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_FLOAT32_H_
