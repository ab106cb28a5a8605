// Between two vectors of float32 and the pair that fills a register.
#ifndef MECHFUSE_CODEGEN_SIMD_PAIRS_H_
#define MECHFUSE_CODEGEN_SIMD_PAIRS_H_

#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

struct Halves {
  F32 halves[2];
};

MECHFUSE_INLINE F32Pair Join(F32 low, F32 high) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(low, high, MECHFUSE_LANES_FROM(0),
                                 MECHFUSE_LANES_FROM(kLanes));
#else
  return BitCast<F32Pair>(Halves{{low, high}});
#endif
}

// The low half for an even `kPart`, and the high half for an odd one.
template <int kPart>
MECHFUSE_INLINE F32 Half(F32Pair pair) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(pair, pair,
                                 MECHFUSE_LANES_FROM(kPart % 2 * kLanes));
#else
  return BitCast<Halves>(pair).halves[kPart % 2];
#endif
}

MECHFUSE_INLINE MaskPair Join(Mask low, Mask high) {
  return BitCast<MaskPair>(Join(BitCast<F32>(Convert<int32_t>(low.lanes)),
                                BitCast<F32>(Convert<int32_t>(high.lanes))));
}

template <int kPart>
MECHFUSE_INLINE Mask Half(MaskPair pair) {
  return {Convert<int64_t>(
      BitCast<Vector<int32_t>>(Half<kPart>(BitCast<F32Pair>(pair))))};
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_PAIRS_H_
