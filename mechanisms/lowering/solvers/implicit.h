// The methods that solve a system of equations. Each is Newton's method, and
// stops by the rule of the simulator that it follows. The iteration is a While
// with a condition for each instance. An instance that does not converge is
// marked as failed.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_IMPLICIT_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_IMPLICIT_H_

#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"

namespace mechfuse::lowering {

// NEURON's derivimplicit, for a step of the occasion's `dt`.
void StepDerivimplicit(Translator& translator, const Dynamics& dynamics);

// NEURON's sparse, and its STEADYSTATE, for which `dt` is very long.
void StepSparse(Translator& translator, const Dynamics& scheme);
void SettleSparse(Translator& translator, const Dynamics& scheme);

// The first time that NEURON solves a scheme, it runs the block twice to learn
// the shape of its matrix. That shows only if a run leaves something behind.
void RunToLearnShape(Translator& translator, const Dynamics& scheme);

// Arbor's sparse.
void StepArborSparse(Translator& translator, const nmodl::Block& block,
                     bool to_steady_state);

void SolveLinear(Translator& translator, const Equations& equations);
void SolveNonlinear(Translator& translator, const Equations& equations);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_IMPLICIT_H_
