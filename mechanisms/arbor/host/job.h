// A CPU kernel, bound to the arrays and instances on which it is to run.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_JOB_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_JOB_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/arbor/host/batches.h"
#include "mechfuse/mechanisms/arbor/host/library.h"
#include "mechfuse/mechanisms/arbor/host/staging.h"
#include "mechfuse/mechanisms/fusion/host/guard_watch.h"

namespace mechfuse::arbor {

// The value of Source::kSteadyTimeStep.
double SteadyTimeStep(double dt);

// For a call that starts at instance `first`. Null if it is not in the pack.
void* AddressOf(const Port& port, const abi::Pack& pack, int64_t first);

class Job {
 public:
  // `owner` is the pack from whose hook the job runs. `kind` names it in
  // traces.
  Job(const Kernel& kernel, const abi::Pack& owner, bool is_strict,
      trace::Kind kind);

  // Unless it is strict, a job would flush them to zero.
  void KeepSubnormals() { flushes_ = false; }

  void TryGuardsAgain() { watch_.Restart(); }

  void Add(const Packs& members, const std::vector<InstanceRun>& runs);

  // These throw std::runtime_error if an instance fails, as Arbor's hooks have
  // no other way to end a run.
  void Run(bool is_first_init = false);
  // On the owner alone, which has not been added.
  void Deliver(const abi::EventStream& events);

 private:
  struct Call {
    std::vector<void*> data;
    int64_t count = 0;
    int64_t first = 0;  // Of the first member.
    size_t table_key = 0;
    Staging staging;
  };

  void Bind(const abi::Pack* const* members, const int64_t* firsts,
            Call& call) const;
  void BindChanging(Call& call, double* scalars) const;
  void Execute(Call& call, bool is_first_init, double event_weight);

  const Kernel* kernel_;
  fusion::GuardWatch watch_;
  const abi::Pack* owner_;
  bool is_strict_;
  bool flushes_ = !is_strict_;
  trace::Kind kind_;
  int64_t instances_ = 0;
  std::vector<int> changing_slots_;  // Those that are bound anew for each call.
  std::vector<Call> calls_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_JOB_H_
