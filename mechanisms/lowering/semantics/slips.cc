#include "mechfuse/mechanisms/lowering/semantics/slips.h"

#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

bool CheckForSlips(const Mechanism& mechanism,
                   std::vector<Diagnostic>& diagnostics) {
  Diagnostics found(*mechanism.module);
  if (mechanism.semantics == Semantics::kNeuron) {
    FindNeuronSlips(*mechanism.module, found);
  } else if (FollowsModcc(mechanism)) {
    FindArborSlips(*mechanism.module, found);
  }
  diagnostics.insert(diagnostics.end(), found.all().begin(), found.all().end());
  return !found.failed();
}

}  // namespace mechfuse::lowering
