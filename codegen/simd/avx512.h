// The AVX-512 set, through builtins. Most take a mask and the value of inactive
// lanes, and some a rounding mode.
#ifndef MECHFUSE_CODEGEN_SIMD_AVX512_H_
#define MECHFUSE_CODEGEN_SIMD_AVX512_H_

#include "mechfuse/codegen/simd/types.h"
#include "mechfuse/codegen/simd/x86.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

constexpr uint8_t kEveryLane = 0xff;
constexpr int kCurrentRounding = 4;

MECHFUSE_INLINE unsigned Bits(Mask mask) {
  return __builtin_ia32_cvtq2mask512(BitCast<LongLongs>(mask));
}

MECHFUSE_INLINE F64 Round(F64 x) {
  return __builtin_ia32_rndscalepd_mask(x, kRoundToEven, x, kEveryLane,
                                        kCurrentRounding);
}
MECHFUSE_INLINE F64 Floor(F64 x) {
  return __builtin_ia32_rndscalepd_mask(x, kRoundDown, x, kEveryLane,
                                        kCurrentRounding);
}
MECHFUSE_INLINE F64 Ceil(F64 x) {
  return __builtin_ia32_rndscalepd_mask(x, kRoundUp, x, kEveryLane,
                                        kCurrentRounding);
}

#if !__has_builtin(__builtin_elementwise_fma)
MECHFUSE_INLINE F64 MulAdd(F64 a, F64 b, F64 c) {
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, kEveryLane, kCurrentRounding);
}
MECHFUSE_INLINE F32 MulAdd(F32 a, F32 b, F32 c) {
  return __builtin_ia32_vfmaddps256(a, b, c);
}
MECHFUSE_INLINE F32Pair MulAdd(F32Pair a, F32Pair b, F32Pair c) {
  return __builtin_ia32_vfmaddps512_mask(a, b, c, 0xffff, kCurrentRounding);
}
#endif

// Clang finds the instructions for the generic Min and Max.
#ifdef __clang__
MECHFUSE_INLINE F64 Sqrt(F64 x) {
  return __builtin_ia32_sqrtpd512(x, kCurrentRounding);
}
#else
MECHFUSE_INLINE F64 Sqrt(F64 x) {
  return __builtin_ia32_sqrtpd512_mask(x, x, kEveryLane, kCurrentRounding);
}
MECHFUSE_INLINE F64 Min(F64 a, F64 b) {
  return __builtin_ia32_minpd512_mask(a, b, a, kEveryLane, kCurrentRounding);
}
MECHFUSE_INLINE F64 Max(F64 a, F64 b) {
  return __builtin_ia32_maxpd512_mask(a, b, a, kEveryLane, kCurrentRounding);
}
#endif

// table[index % 16].
MECHFUSE_INLINE F64 Lookup(const double (&table)[16], U64 index) {
  struct Registers {
    F64 low;
    F64 high;
  };
  const auto halves = __builtin_bit_cast(Registers, table);
#ifdef __clang__
  return __builtin_ia32_vpermi2varpd512(halves.low, BitCast<LongLongs>(index),
                                        halves.high);
#else
  return __builtin_shuffle(halves.low, halves.high, index);
#endif
}

// x * 2^floor(exponent), rounded once.
MECHFUSE_INLINE F64 Scale(F64 x, F64 exponent) {
  return __builtin_ia32_scalefpd512_mask(x, exponent, x, kEveryLane,
                                         kCurrentRounding);
}

// GCC's builtins take pointers to elements, and Clang's pointers to vectors.
struct Address {
  template <typename T>
  operator T*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<T*>(const_cast<void*>(pointer));
  }
  const void* pointer;
};

// The other lanes are those of `kept`.
MECHFUSE_INLINE F64 LoadActive(const double* from, unsigned bits, F64 kept) {
  return __builtin_ia32_loadupd512_mask(Address{from}, kept, bits);
}
MECHFUSE_INLINE F32 LoadActive(const float* from, unsigned bits, F32 kept) {
  return __builtin_ia32_loadups256_mask(Address{from}, kept, bits);
}
MECHFUSE_INLINE void StoreActive(double* to, F64 values, unsigned bits) {
  __builtin_ia32_storeupd512_mask(Address{to}, values, bits);
}
MECHFUSE_INLINE void StoreActive(float* to, F32 values, unsigned bits) {
  __builtin_ia32_storeups256_mask(Address{to}, values, bits);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_AVX512_H_
