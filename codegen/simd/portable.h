// The portable set, which leaves the choice of instructions to the compiler.
#ifndef MECHFUSE_CODEGEN_SIMD_PORTABLE_H_
#define MECHFUSE_CODEGEN_SIMD_PORTABLE_H_

#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

MECHFUSE_INLINE unsigned Bits(Mask mask) {
  return static_cast<unsigned>((mask.lanes[0] & 1) | (mask.lanes[1] & 2));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_PORTABLE_H_
