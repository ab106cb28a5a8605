// Guarded algebra, first step: identities that remove special cases and bring
// exponentials into the open.
//
//   select(v == c, v + h, v)              =>  v, if v is not near c
//   select(x < c, c, x)                   =>  max(c, x)
//   select(abs(z) < 1e-6, a, trap)        =>  trap, if z is not so small
//   select(x < -700, 0, exp(min(700, x))) =>  exp(x), which the guard bounds
//   y/(exp(x) - 1)                        =>  y/(x/exprelr(x))
//   pow(x, y)                             =>  exp(y*log(x))
//   (x + s)*((c + z)/(c - z)) - s         =>  x + (x + s)*(2*z/(c - z))
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_IDENTITIES_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_IDENTITIES_H_

#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// pow(x, n) stays, and later becomes products, for whole n up to this.
inline constexpr int kMaxWholePower = 32;
bool IsWholePower(std::optional<double> exponent);

// A comparison that remains is computed as in the source. One that would cost
// too much to repeat is assumed to be far from a tie.
// For float32, exp(x) - 1 always becomes expm1(x).
void ApplyIdentities(Formulas& formulas, DataType precision);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_IDENTITIES_H_
