#include "mechfuse/mechanisms/neuron/unit.h"

#include <utility>

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/neuron/step_graphs.h"

namespace mechfuse::nrn {

absl::StatusOr<Unit> Unit::Bind(Simulator& simulator,
                                const fusion::KernelSet& kernels,
                                std::vector<Placement*> members) {
  Unit unit{std::move(members)};
  const Member& first = *unit.members.front()->member;
  for (int k = 0; k < kHooks; ++k) {
    const auto hook = static_cast<Hook>(k);
    unit.covers[hook] =
        unit.members.size() > 1 ? IsFused(hook, first.variant.is_variable_step)
        : first.source() != nullptr
            ? hook >= kCurrents && first.source()->Covers(first.variant, hook)
            : hook == kCurrents;
    if (kernels.kernels[hook].run == nullptr) continue;
    MF_ASSIGN_OR_RETURN(
        unit.jobs[hook],
        Job::Bind(simulator, kernels.kernels[hook], hook, unit.members));
  }
  return unit;
}

const Job* Unit::GivenUp() const {
  for (const std::unique_ptr<Job>& job : jobs) {
    if (job != nullptr && job->has_given_up()) return job.get();
  }
  return nullptr;
}

}  // namespace mechfuse::nrn
