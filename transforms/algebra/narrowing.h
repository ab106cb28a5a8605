// Guarded algebra in mixed mode: the increment of a state is computed in
// float32 if it holds an exponential, and added in float64.
//
//   m + f(v, m)  =>  m + f64(f(f32(v), f32(m)))
//
// What decides a comparison, and a linear system, stay in float64.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_NARROWING_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_NARROWING_H_

#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// `states` are the loads of the elements that the tasklet stores to. Returns
// whether anything became float32.
bool NarrowRates(Formulas& formulas, const ExprSet& states);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_NARROWING_H_
