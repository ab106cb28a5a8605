// Guarded algebra, second step: exponents become a*x + b, and those whose
// slopes are small whole multiples of one unit share one exponential.
//
//   exp(-(v + 40)/6), exp((v + 35)/10)  =>  k*pow(e, -5), pow(e, 3)
//                                           with e = exp(v/30 + 35/30)
//
// exprelr(y) becomes a quotient of two positive terms: |y|/|exp(y) - 1|, or a
// series over 1 near zero. exprelr(-y) is that times exp(y).
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_EXPONENTIALS_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_EXPONENTIALS_H_

#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// Limits each x that several exponents share, so that the rounding of an
// exponent stays far below what a result may carry. `precision` is the type in
// which the exponentials may end up.
void ShareExponentials(Formulas& formulas, DataType precision);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_EXPONENTIALS_H_
