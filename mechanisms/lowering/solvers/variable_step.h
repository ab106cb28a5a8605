// What NEURON's variable step, CVODE, asks of a mechanism. CVODE integrates all
// states together, so the file's METHOD plays no part. A mechanism only gives
// its derivatives, and solves its own part of each Newton iteration.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_VARIABLE_STEP_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_VARIABLE_STEP_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// The DERIVATIVE or KINETIC block that BREAKPOINT solves, or null.
const nmodl::Block* IntegratedBlock(const nmodl::Module& module);

// Whether the file both READs and WRITEs an ion's current. The block may then
// compute a part of it, so under CVODE it also runs before the currents.
bool ReadsOwnCurrent(const nmodl::Module& module);

// Leaves the derivative of each state in Instance::RateOf.
void EmitDerivatives(Translator& translator, const nmodl::Block& block);

// Replaces the numbers b in Instance::RateOf by the solution of
// (1 - dt J) x = b. As in NEURON, the Jacobian J has only its diagonal for a
// DERIVATIVE block, and only the mass-action terms for a KINETIC one.
void EmitCorrection(Translator& translator, const nmodl::Block& block);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_VARIABLE_STEP_H_
