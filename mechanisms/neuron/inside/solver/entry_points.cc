// The layer that replaces NEURON's cable solver and CVODE's vector operations.
//
// The files of this folder are compiled at run time, as one translation unit,
// against the installed NEURON's headers. The library is never unloaded. Its
// three functions are called from NEURON's main thread, while no other runs.
#include <string>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/cvode_cable.h"
#include "mechfuse/mechanisms/neuron/inside/solver/cvode_layout.h"
#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"
#include "mechfuse/mechanisms/neuron/inside/solver/fixed_step.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/nonvint_block.h"
#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"
#include "mechfuse/mechanisms/neuron/inside/solver/vector_operations.h"

namespace mechfuse::nrn {
namespace {

bool solver_installed = false;

// The stand-ins mirror the sources of these releases, which are the same in
// everything that the layer replaces.
std::string CheckRelease() {
  const std::string release = nrn_version(0);
  if (release != "9.0.0" && release != "9.0.1" && release != "9.0.2") {
    return "The solver is replaced only in NEURON 9.0.0 to 9.0.2, and this "
           "is " +
           release + ".";
  }
  return "";
}

std::string InstallSolver() {
  std::vector<Binding> bindings;
  AddFixedStepBindings(bindings);
  AddCvodeCableBindings(bindings);
  AddCvodeLayoutBindings(bindings);
  AddVectorBindings(bindings);
  AddFallbackBindings(bindings);
  NonvintBlock::AddBindings(bindings);

  std::string refusal = CheckRelease();
  if (refusal.empty()) refusal = LookUp(bindings);
  if (refusal.empty()) refusal = CheckVectorOperations();
  if (refusal.empty()) refusal = RedirectSlots(bindings);
  // While the layer was out, it could not see CVODE's equations change.
  ForgetCvodePlans();
  ResetFallback();
  return refusal;
}

}  // namespace
}  // namespace mechfuse::nrn

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// Returns "", or a sentence that says why this build of NEURON does not allow
// the layer. Nothing has then been changed. A second call does nothing.
[[gnu::visibility("default")]] const char* mechfuse_install_solver() {
  static std::string refusal;
  if (!mechfuse::nrn::solver_installed) {
    refusal = mechfuse::nrn::InstallSolver();
    mechfuse::nrn::solver_installed = refusal.empty();
  }
  return refusal.c_str();
}

// Gives NEURON its own functions back, also in the middle of a run.
[[gnu::visibility("default")]] void mechfuse_remove_solver() {
  if (!mechfuse::nrn::solver_installed) return;
  mechfuse::nrn::solver_installed = !mechfuse::nrn::RestoreSlots();
}

// Returns "" if the last step ran through the layer or none has run. Otherwise
// a sentence says what NEURON's own code did, and why.
[[gnu::visibility("default")]] const char* mechfuse_solver_status() {
  const char* const reason = mechfuse::nrn::LastFallback();
  return reason != nullptr ? reason : "";
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
