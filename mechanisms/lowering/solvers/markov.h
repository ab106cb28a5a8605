// The implicit step of a Markov scheme, in which every reaction turns one state
// into another. All columns of its matrix then have the same sum, so each pivot
// is a sum of rates and no digits cancel (Grassmann, Taksar and Heyman). It
// also needs no residuals and no dense row for CONSERVE, which halves the work.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_MARKOV_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_MARKOV_H_

#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"

namespace mechfuse::lowering {

// Whether `scheme` is a Markov scheme whose reactions already keep each
// CONSERVE.
bool IsMarkov(const Graph& graph, const Dynamics& scheme);

// Backward Euler, with the rates that the states before the step give.
void StepMarkov(Translator& translator, const Dynamics& scheme, Term dt);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_MARKOV_H_
