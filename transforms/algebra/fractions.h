// Guarded algebra, third step: each term becomes a constant times powers of
// sums and functions, so that common factors cancel, invariant ones group, and
// a result needs one division.
//
//   (a/t)/(b/t) + c/(1 + e)  =>  (a*(1 + e) + c*b)/(b*(1 + e))
//
// Every sum keeps its two terms, each scaled by the same factors. So no
// cancellation is added, and errors stay a small multiple of those that the
// source makes, as long as nothing overflows or underflows. The factors that
// cancel are left among the assumptions, for the guard to test.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_FRACTIONS_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_FRACTIONS_H_

#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

void FormFractions(Formulas& formulas);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_FRACTIONS_H_
