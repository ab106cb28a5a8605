#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"

#include <atomic>

#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"

namespace mechfuse::nrn {
namespace {

// NEURON's variables that hold a callback while a cell is split.
void (**multisplit_setup)();
void (**multisplit_solve)();
void (**splitcell_compute)();

std::atomic<const char*> lasting_obstacle;
std::atomic<const char*> last_fallback;

}  // namespace

const char* CableObstacle() {
  if (use_sparse13 != 0) {
    return "NEURON sets up and solves the cable equations itself, since "
           "extracellular, a LinearMechanism or use_daspk needs its general "
           "sparse solver.";
  }
  if (*multisplit_setup != nullptr || *multisplit_solve != nullptr ||
      *splitcell_compute != nullptr) {
    return "NEURON sets up and solves the cable equations itself, since "
           "multisplit or splitcell is in use.";
  }
  if (nrn_nthread > kMostThreads) {
    return "NEURON sets up and solves the cable equations itself, since there "
           "are more than 1024 threads.";
  }
  return lasting_obstacle.load(std::memory_order_relaxed);
}

void GiveUpCable(const char* reason) {
  lasting_obstacle = reason;
  last_fallback = reason;
}

void NoteFallback(const char* reason) {
  // A write in every step would pass the cache line from thread to thread.
  if (last_fallback.load(std::memory_order_relaxed) != reason) {
    last_fallback = reason;
  }
}

const char* LastFallback() {
  const char* const lasting = lasting_obstacle;
  return lasting != nullptr ? lasting : last_fallback.load();
}

void ResetFallback() { GiveUpCable(nullptr); }

void AddFallbackBindings(std::vector<Binding>& bindings) {
  bindings.insert(bindings.end(),
                  {Import("nrn_multisplit_setup_", multisplit_setup),
                   Import("nrn_multisplit_solve_", multisplit_solve),
                   Import("nrnmpi_splitcell_compute_", splitcell_compute)});
}

}  // namespace mechfuse::nrn
