// Every math function, lane by lane through libm. This serves plain scalars and
// the rarer functions; other headers overload the common ones for F64.
#ifndef MECHFUSE_CODEGEN_SIMD_LIBM_H_
#define MECHFUSE_CODEGEN_SIMD_LIBM_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

#define MECHFUSE_FROM_LIBM(Name, name)                                    \
  template <Float T, OneOf<T>... Rest>                                    \
  MECHFUSE_INLINE T Name(T first, Rest... rest) {                         \
    return EachLane(                                                      \
        [](auto... lanes) { return __builtin_##name(double{lanes}...); }, \
        first, rest...);                                                  \
  }

MECHFUSE_FROM_LIBM(Pow, pow)
MECHFUSE_FROM_LIBM(Sqrt, sqrt)
MECHFUSE_FROM_LIBM(Exp, exp)
MECHFUSE_FROM_LIBM(Expm1, expm1)
MECHFUSE_FROM_LIBM(Log, log)
MECHFUSE_FROM_LIBM(Log10, log10)
MECHFUSE_FROM_LIBM(Floor, floor)
MECHFUSE_FROM_LIBM(Ceil, ceil)
MECHFUSE_FROM_LIBM(Fmod, fmod)
MECHFUSE_FROM_LIBM(Sin, sin)
MECHFUSE_FROM_LIBM(Cos, cos)
MECHFUSE_FROM_LIBM(Tan, tan)
MECHFUSE_FROM_LIBM(Asin, asin)
MECHFUSE_FROM_LIBM(Acos, acos)
MECHFUSE_FROM_LIBM(Atan, atan)
MECHFUSE_FROM_LIBM(Atan2, atan2)
MECHFUSE_FROM_LIBM(Sinh, sinh)
MECHFUSE_FROM_LIBM(Cosh, cosh)
MECHFUSE_FROM_LIBM(Tanh, tanh)
MECHFUSE_FROM_LIBM(Erf, erf)
MECHFUSE_FROM_LIBM(Erfc, erfc)

#undef MECHFUSE_FROM_LIBM

template <Float T>
MECHFUSE_INLINE T Exprelr(T x) {
  return EachLane(
      [](double lane) { return 1 + lane == 1 ? 1 : lane / Expm1(lane); }, x);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_LIBM_H_
