#include "mechfuse/mechanisms/lowering/slips.h"

#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

bool CheckForSlips(const Mechanism& mechanism,
                   std::vector<Diagnostic>& diagnostics) {
  Findings findings(*mechanism.module);
  if (mechanism.semantics == Semantics::kNeuron) {
    FindNeuronSlips(*mechanism.module, findings);
  } else if (FollowsModcc(mechanism)) {
    FindArborSlips(*mechanism.module, findings);
  }
  diagnostics.insert(diagnostics.end(), findings.diagnostics().begin(),
                     findings.diagnostics().end());
  return !findings.failed();
}

}  // namespace mechfuse::lowering
