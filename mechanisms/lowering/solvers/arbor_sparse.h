// How modcc reads a block that METHOD sparse solves. It runs the statements
// once, with the states of the last step, and solves equations into which it
// has pasted the formula of every variable that depends on a state.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ARBOR_SPARSE_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ARBOR_SPARSE_H_

#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"

namespace mechfuse::lowering {

// Whether modcc picks its linear solver. It judges each assignment alone, by
// the states that it names, and does not look under an IF.
bool LooksLinearToModcc(const Instance& instance, const nmodl::Block& block);

// Emits the one run of the statements, and makes the evaluation of `dynamics`
// that of the pasted equations. Refuses where pasting changes their meaning.
void RunAndSubstitute(Translator& translator, bool looks_linear,
                      Dynamics& dynamics);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_ARBOR_SPARSE_H_
