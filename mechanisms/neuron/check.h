// Compares a unit's kernels with NEURON's own hooks, before they take over.
//
// Both run on the same disturbed copy of the model's data, for the first
// instances of one thread, and everything is then put back. This finds what the
// text does not show, such as a stale TABLE or a macro in VERBATIM. It cannot
// find a branch that the data miss, so it does not replace the proofs.
#ifndef MECHFUSE_MECHANISMS_NEURON_CHECK_H_
#define MECHFUSE_MECHANISMS_NEURON_CHECK_H_

#include "absl/status/status.h"
#include "mechfuse/mechanisms/neuron/unit.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse::nrn {

// Call it on the main thread, with no other running. The error says which
// variable differs, and by how much.
absl::Status CheckAgainstNeuron(Simulator& simulator, const Unit& unit,
                                MathMode math, const void* token);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_CHECK_H_
