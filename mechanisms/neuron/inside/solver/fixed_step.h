// Stand-ins for the parts of NEURON's fixed step, with its very bits.
//
// They call the mechanisms' hooks in NEURON's order, and read each hook just
// before calling it. Events, playing and recording stay NEURON's.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FIXED_STEP_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FIXED_STEP_H_

#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

void AddFixedStepBindings(std::vector<Binding>& bindings);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FIXED_STEP_H_
