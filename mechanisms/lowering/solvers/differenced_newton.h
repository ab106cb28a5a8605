// NEURON's own Newton solver, which finds the Jacobian by finite differences.
// It evaluates the block exactly as often as NEURON does.
//
// implicit.h normally reaches the same solution with a symbolic Jacobian. But
// some blocks carry a value from one run to the next, such as a timer that each
// run counts down, and then the result depends on every run that NEURON makes:
// three for each unknown to difference the Jacobian, one after each update, and
// one at the end.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DIFFERENCED_NEWTON_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DIFFERENCED_NEWTON_H_

#include "mechfuse/mechanisms/lowering/solvers/jacobian.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// NEURON's tolerances, and its limit on Newton's iterations.
inline constexpr double kConverged = 1e-6;
inline constexpr double kNegligible = 1e-8;
inline constexpr int kMaxNewtonIterations = 50;

// Whether one run of `evaluation` may leave a value that the next one reads.
bool CarriesValues(const Translator& translator, const Block& evaluation);

// Whether the system takes a root of something that depends on its unknowns. At
// 0 the exact slope is infinite, whereas the differenced one is not.
bool HasInfiniteSlopes(const Graph& graph, const System& system);

void SolveByDifferences(Translator& translator, const System& system);

// Repeats `pass`, which returns whether the work is done. The instance fails if
// `limit` passes do not suffice.
void Iterate(Translator& translator, int limit, absl::FunctionRef<Term()> pass);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DIFFERENCED_NEWTON_H_
