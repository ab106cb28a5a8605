// Stand-ins for the operations on CVODE's vectors (N_VLinearSum and its kin),
// for one thread or several.
//
// All give NEURON's very bits, except the weighted norm of more than 32
// elements, which adds its terms in another order. That order is fixed, and the
// same for every instruction set.
//
// Only the generic functions are replaced. The table of operations that each
// vector carries stays NEURON's, so a vector never depends on this layer.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_VECTOR_OPERATIONS_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_VECTOR_OPERATIONS_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

void AddVectorBindings(std::vector<Binding>& bindings);

// Learns to recognise NEURON's vectors, and compares each operation with
// NEURON's. Returns "", or a sentence that says why none may be replaced.
std::string CheckVectorOperations();

// Why the operations on this N_Vector stay NEURON's, or null.
const char* VectorObstacle(const void* vector);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_VECTOR_OPERATIONS_H_
