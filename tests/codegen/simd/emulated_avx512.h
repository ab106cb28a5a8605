// Stands in for the builtins that codegen/simd/avx512.h calls, so that its
// tests run on any CPU. Each follows Intel's description of the instruction.
#ifndef MECHFUSE_TESTS_CODEGEN_SIMD_EMULATED_AVX512_H_
#define MECHFUSE_TESTS_CODEGEN_SIMD_EMULATED_AVX512_H_

namespace emulated {

constexpr int kLanes = 8;

// Lane k is compute(k) if its bit of `mask` is set, and is kept otherwise.
template <typename Vector, typename Function>
[[gnu::noinline]] Vector Merge(Vector kept, unsigned mask, Function compute) {
  for (int k = 0; k < static_cast<int>(sizeof(kept) / sizeof(kept[0])); ++k) {
    if ((mask >> k & 1) != 0) kept[k] = compute(k);
  }
  return kept;
}

template <typename Vector>
unsigned SignBits(Vector x) {
  unsigned bits = 0;
  for (int k = 0; k < kLanes; ++k) bits |= (x[k] < 0 ? 1U : 0U) << k;
  return bits;
}

// The upper four bits of `mode` count the fraction's bits that are kept.
inline double RoundScale(double x, int mode) {
  if (mode >> 4 != 0) __builtin_trap();
  if ((mode & 7) == 0) return __builtin_rint(x);
  if ((mode & 7) == 1) return __builtin_floor(x);
  if ((mode & 7) == 2) return __builtin_ceil(x);
  __builtin_trap();
}

// The library never passes an infinite or huge exponent.
inline double Scale(double x, double exponent) {
  if (__builtin_isnan(exponent)) return exponent;
  if (__builtin_fabs(exponent) > 1e6) __builtin_trap();
  return __builtin_ldexp(x, static_cast<int>(__builtin_floor(exponent)));
}

template <typename Element, typename Vector>
Vector Load(const Element* from, Vector kept, unsigned mask) {
  return Merge(kept, mask, [from](int k) {
    Element element;
    __builtin_memcpy(&element, from + k, sizeof(element));
    return element;
  });
}

template <typename Element, typename Vector>
void Store(Element* to, Vector values, unsigned mask) {
  Merge(values, mask, [&](int k) {
    const Element element = values[k];
    __builtin_memcpy(to + k, &element, sizeof(element));
    return element;
  });
}

}  // namespace emulated

#define EMULATE(kept, mask, lane) \
  emulated::Merge(kept, mask, [&](int k) { return lane; })

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#undef __FP_FAST_FMA
#define __FP_FAST_FMA 1
#define __builtin_ia32_cvtq2mask512 emulated::SignBits
#define __builtin_ia32_loadupd512_mask emulated::Load<double>
#define __builtin_ia32_loadups256_mask emulated::Load<float>
#define __builtin_ia32_storeupd512_mask emulated::Store<double>
#define __builtin_ia32_storeups256_mask emulated::Store<float>
#define __builtin_ia32_rndscalepd_mask(x, mode, kept, mask, rounding) \
  EMULATE(kept, mask, emulated::RoundScale(x[k], mode))
#define __builtin_ia32_scalefpd512_mask(x, exponent, kept, mask, rounding) \
  EMULATE(kept, mask, emulated::Scale(x[k], exponent[k]))
#define __builtin_ia32_vfmaddpd512_mask(a, b, c, mask, rounding) \
  EMULATE(a, mask, __builtin_fma(a[k], b[k], c[k]))
#define __builtin_ia32_vfmaddps256(a, b, c) \
  EMULATE(a, 0xff, __builtin_fmaf(a[k], b[k], c[k]))
#define __builtin_ia32_vfmaddps512_mask(a, b, c, mask, rounding) \
  EMULATE(a, mask, __builtin_fmaf(a[k], b[k], c[k]))
#define __builtin_ia32_minpd512_mask(a, b, kept, mask, rounding) \
  EMULATE(kept, mask, a[k] < b[k] ? a[k] : b[k])
#define __builtin_ia32_maxpd512_mask(a, b, kept, mask, rounding) \
  EMULATE(kept, mask, a[k] > b[k] ? a[k] : b[k])
#define __builtin_ia32_sqrtpd512_mask(x, kept, mask, rounding) \
  EMULATE(kept, mask, __builtin_sqrt(x[k]))
#define __builtin_ia32_sqrtpd512(x, rounding) \
  __builtin_ia32_sqrtpd512_mask(x, x, 0xff, rounding)
#define __builtin_ia32_vpermi2varpd512(low, index, high) \
  EMULATE(low, 0xff, ((index[k] & 8) != 0 ? high : low)[index[k] & 7])
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

#endif  // MECHFUSE_TESTS_CODEGEN_SIMD_EMULATED_AVX512_H_
