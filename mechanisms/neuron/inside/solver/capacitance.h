// The terms of the membrane's capacitance, which has no hooks in NEURON.
// `list` holds instances of the mechanism `capacitance`.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CAPACITANCE_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CAPACITANCE_H_

#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"

namespace mechfuse::nrn {

void AddCapacitanceSlopes(const NrnThread& thread, const Memb_list& list,
                          double* d);

// Sets i_cap after a fixed step, from the change of the voltage.
void SetCapacitiveCurrents(const NrnThread& thread, const Memb_list& list,
                           const double* change);

// Turns CVODE's residual into the right-hand side of the cable equations.
void MultiplyByCapacitance(const NrnThread& thread, const Memb_list& list,
                           double* rhs);

// Stores the currents in rhs as i_cap, and replaces them by dv/dt. Adds them to
// `membrane_currents`, unless that is null.
void DivideByCapacitance(const Memb_list& list, double* rhs,
                         double* membrane_currents);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CAPACITANCE_H_
