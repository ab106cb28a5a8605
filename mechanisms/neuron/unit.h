// What runs as one: a mechanism or a group of them, in one thread, with a job
// for each of its hooks.
#ifndef MECHFUSE_MECHANISMS_NEURON_UNIT_H_
#define MECHFUSE_MECHANISMS_NEURON_UNIT_H_

#include <array>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/job.h"

namespace mechfuse::nrn {

struct Unit {
  static absl::StatusOr<Unit> Bind(Simulator& simulator,
                                   const fusion::KernelSet& kernels,
                                   std::vector<Placement*> members);

  // Whether it stands for NEURON's hook. It has no job if that does nothing.
  bool Covers(Hook hook) const { return covers[hook]; }
  bool Run(Hook hook, int first, int count) const {
    return jobs[hook] == nullptr || jobs[hook]->Run(first, count);
  }
  // The job that has given up, or null.
  const Job* GivenUp() const;

  std::vector<Placement*> members;
  std::array<bool, kHooks> covers{};
  std::array<std::unique_ptr<Job>, kHooks> jobs;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_UNIT_H_
