// What the builtins of AVX2 and AVX-512 have in common.
#ifndef MECHFUSE_CODEGEN_SIMD_X86_H_
#define MECHFUSE_CODEGEN_SIMD_X86_H_

#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// They spell int64_t this way.
using LongLongs = Vector<long long>;  // NOLINT(google-runtime-int)

// Rounding modes, with exceptions suppressed.
constexpr int kRoundToEven = 8;
constexpr int kRoundDown = 9;
constexpr int kRoundUp = 10;

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_X86_H_
