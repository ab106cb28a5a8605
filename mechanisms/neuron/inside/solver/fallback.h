// Decides when the cable equations stay with NEURON, and remembers why.
//
// A reason is a sentence with static storage, or null for none. Any thread may
// call these functions.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FALLBACK_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FALLBACK_H_

#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

// Plans are kept for this many threads.
inline constexpr int kMostThreads = 1024;

inline constexpr const char* kOutOfMemory =
    "NEURON sets up and solves the cable equations itself, since there was no "
    "memory for a plan.";

// Why the stand-ins for the cable equations must now call NEURON's originals.
const char* CableObstacle();

// Makes `reason` an obstacle until ResetFallback.
void GiveUpCable(const char* reason);

// Records what the present step leaves to NEURON.
void NoteFallback(const char* reason);
const char* LastFallback();

void ResetFallback();
void AddFallbackBindings(std::vector<Binding>& bindings);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_FALLBACK_H_
