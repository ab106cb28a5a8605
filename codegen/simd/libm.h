// Every math function, lane by lane through libm. This serves plain scalars and
// the rarer functions; other headers overload the common ones for F64.
#ifndef MECHFUSE_CODEGEN_SIMD_LIBM_H_
#define MECHFUSE_CODEGEN_SIMD_LIBM_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

template <typename T>
concept ScalarFloat = Float<T> && Scalar<T>;

#define MECHFUSE_FROM_LIBM(Name, name, Concept)                           \
  template <Concept T, OneOf<T>... Rest>                                  \
  MECHFUSE_INLINE T Name(T first, Rest... rest) {                         \
    return EachLane(                                                      \
        [](auto... lanes) { return __builtin_##name(double{lanes}...); }, \
        first, rest...);                                                  \
  }

MECHFUSE_FROM_LIBM(Exp, exp, ScalarFloat)
MECHFUSE_FROM_LIBM(Exp2, exp2, ScalarFloat)
MECHFUSE_FROM_LIBM(Expm1, expm1, ScalarFloat)
MECHFUSE_FROM_LIBM(Log, log, ScalarFloat)
MECHFUSE_FROM_LIBM(Pow, pow, Float)
MECHFUSE_FROM_LIBM(Sqrt, sqrt, Float)
MECHFUSE_FROM_LIBM(Log10, log10, Float)
MECHFUSE_FROM_LIBM(Floor, floor, Float)
MECHFUSE_FROM_LIBM(Ceil, ceil, Float)
MECHFUSE_FROM_LIBM(Round, rint, Float)
MECHFUSE_FROM_LIBM(Fmod, fmod, Float)
MECHFUSE_FROM_LIBM(Sin, sin, Float)
MECHFUSE_FROM_LIBM(Cos, cos, Float)
MECHFUSE_FROM_LIBM(Tan, tan, Float)
MECHFUSE_FROM_LIBM(Asin, asin, Float)
MECHFUSE_FROM_LIBM(Acos, acos, Float)
MECHFUSE_FROM_LIBM(Atan, atan, Float)
MECHFUSE_FROM_LIBM(Atan2, atan2, Float)
MECHFUSE_FROM_LIBM(Sinh, sinh, Float)
MECHFUSE_FROM_LIBM(Cosh, cosh, Float)
MECHFUSE_FROM_LIBM(Tanh, tanh, Float)
MECHFUSE_FROM_LIBM(Erf, erf, Float)
MECHFUSE_FROM_LIBM(Erfc, erfc, Float)

#undef MECHFUSE_FROM_LIBM

template <ScalarFloat T>
MECHFUSE_INLINE T Exprelr(T x) {
  return static_cast<T>(1.0 + x == 1 ? 1 : x / Expm1(double{x}));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_LIBM_H_
