#include "mechfuse/mechanisms/neuron/inside/solver/cvode_layout.h"

namespace mechfuse::nrn {
namespace {

const void** owner_of_integrators;
const void** virtual_table_of_parts;

}  // namespace

const CvodePart* CvodePartOf(const Integrator& integrator, int thread) {
  // The known values on both sides of `parts` show that it is that pointer.
  const bool local = integrator.local_thread != nullptr;
  if (integrator.owner != *owner_of_integrators ||
      integrator.part_count != (local ? 1 : nrn_nthread) ||
      (local && integrator.local_thread != nrn_threads + thread) ||
      integrator.parts == nullptr) {
    return nullptr;
  }
  // An object points past the first two entries of its virtual table.
  const CvodePart& part = integrator.parts[local ? 0 : thread];
  const bool fits = part.virtual_table == virtual_table_of_parts + 2 &&
                    std::ssize(part.states) == part.state_count &&
                    std::ssize(part.derivatives) == part.state_count;
  return fits ? &part : nullptr;
}

void AddCvodeLayoutBindings(std::vector<Binding>& bindings) {
  bindings.push_back(Import("net_cvode_instance", owner_of_integrators));
  bindings.push_back(Import("_ZTV15CvodeThreadData", virtual_table_of_parts));
}

}  // namespace mechfuse::nrn
