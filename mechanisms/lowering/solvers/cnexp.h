// METHOD cnexp: each state is advanced at the place of its equation in the
// block, as if the equation were linear in that state and all else were
// constant. NEURON uses the exponential and Arbor its Pade approximant.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_CNEXP_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_CNEXP_H_

#include <string>

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// The first equation, if any, that makes NEURON give up cnexp for
// derivimplicit: its state is in a divisor, a call or a comparison.
const nmodl::Statement* FindObstacleToCnexp(const nmodl::Block& block);

void StepCnexp(Translator& translator, const nmodl::Block& block);

// Whether `state` occurs in sums, products and numerators only. NEURON's
// translator can differentiate no other equation.
bool IsPolynomial(const nmodl::Expression& expression,
                  const std::string& state);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_CNEXP_H_
