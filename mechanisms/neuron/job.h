// One kernel, bound to the arrays of one of NEURON's threads.
//
// A call either does all that NEURON's hook would, or changes nothing, so that
// the hook can run in its place. That is what happens when a solver does not
// converge: NEURON then finds its own solution, or raises its own error.
#ifndef MECHFUSE_MECHANISMS_NEURON_JOB_H_
#define MECHFUSE_MECHANISMS_NEURON_JOB_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/fusion/host/guard_watch.h"
#include "mechfuse/mechanisms/neuron/placement.h"
#include "mechfuse/mechanisms/neuron/pointers.h"

namespace mechfuse::nrn {

// Of all jobs since the host started.
trace::GuardTotals& GuardFailures();

class Job {
 public:
  // `members` are in the order of the kernel's group, and outlive the job.
  static absl::StatusOr<std::unique_ptr<Job>> Bind(
      Simulator& simulator, const fusion::Kernel& kernel, Hook hook,
      absl::Span<Placement* const> members);

  // For `count` of the thread's instances. If this returns false, it has
  // changed nothing, and failure() says why.
  bool Run(int first, int count);

  const fusion::Kernel& kernel() const { return kernel_; }
  const std::string& failure() const { return failure_; }
  // A job that keeps failing stops trying, until it is told to try again.
  bool has_given_up() const { return has_given_up_; }
  void TryAgain();
  // Its calls until it is told to try again are on made-up data.
  void BeginTrial() { watch_.BeginTrial(); }
  // What a kernel that fills TABLEs reads.
  std::vector<Address> Inputs() const;

 private:
  struct Binding {
    int slot;
    Address address;
  };
  // A GLOBAL that the instances overwrite in turn.
  struct Shared {
    std::vector<double>* values;
    double* variable;
    bool is_always_written;
  };
  // A call of a FUNCTION_TABLE.
  struct Question {
    int type = 0;
    const void* function = nullptr;
    std::vector<double> known, values, wanted;
  };
  // An array that the kernel writes, as it was before the call.
  struct Backup {
    int slot;
    int64_t stride;
    const int* indices;  // Null unless the array is reached through them.
    std::vector<double> values;
  };

  Job(Simulator& simulator, const fusion::Kernel& kernel, trace::Kind kind,
      const List& list);

  // In job_binding.cc.
  absl::Status BindPort(int slot, const Placement& placement);
  absl::Status BindColumn(int slot, const Placement& placement,
                          const std::string& name);
  absl::Status BindShared(int slot, const Placement& placement);
  absl::Status BindIon(int slot, const Placement& placement);
  absl::Status BindPointer(int slot, const Placement& placement);
  absl::Status BindQuestion(int slot, const Placement& placement);
  void BindArray(int slot, const Address& address,
                 const int* indices = nullptr);
  std::vector<double>& AddScratch(int slot, int64_t size);

  bool Try(int first, int count);
  void FindArguments(int first);
  bool FollowPointers(int first, int count);
  bool RunChecked(int first, int count);
  void Execute(int first, int count);
  void Copy(int first, int count, bool restores);
  bool Answer(int count);
  void KeepLastValues(int count) const;

  Simulator& simulator_;
  const fusion::Kernel& kernel_;
  fusion::GuardWatch watch_{kernel_, GuardFailures()};
  const trace::Kind kind_;
  const List list_;  // The first member's.

  std::vector<void*> data_;  // The kernel's arguments.
  std::vector<Binding> moving_;
  std::vector<Binding> scalars_;
  std::vector<std::pair<int, const int*>> indices_;
  ThreadInfo thread_;
  bool uses_nodes_ = false;
  std::map<int, std::vector<double>> scratch_;  // By slot.
  std::vector<int> cleared_;
  std::vector<Shared> shared_;
  Pointers pointers_;
  std::map<std::pair<int, int>, Question> questions_;  // By member and call.
  std::vector<Backup> backups_;
  std::vector<std::pair<Binding, const int*>> arrays_;  // With their indices.

  // For an ion.
  double valence_ = 0;
  std::vector<double> follows_nernst_;
  const int* style_changes_ = nullptr;
  int styles_read_at_ = -1;

  std::string failure_;
  int64_t calls_ = 0;
  int64_t failures_ = 0;
  bool has_given_up_ = false;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_JOB_H_
