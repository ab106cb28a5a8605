// Stand-ins for the cable equations under CVODE, with global or local steps,
// and for the copying of its states. They give NEURON's very bits. NEURON's own
// loops still call the hooks for currents, slopes and derivatives.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_CABLE_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_CABLE_H_

#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

void AddCvodeCableBindings(std::vector<Binding>& bindings);

// Makes every thread plan again before its next call.
void ForgetCvodePlans();

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_CABLE_H_
