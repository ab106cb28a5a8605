// Where a guard fails, a kernel computes both its quick and its plain formulas.
// So a host stops trying guards that keep failing, and changes to code that has
// only the plain ones (docs/math-modes.md).
#ifndef MECHFUSE_MECHANISMS_FUSION_HOST_GUARD_WATCH_H_
#define MECHFUSE_MECHANISMS_FUSION_HOST_GUARD_WATCH_H_

#include <cstddef>
#include <cstdint>

#include "mechfuse/graph/trace/guard_counts.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"

namespace mechfuse::fusion {

// The decision comes after each multiple of this many steps. It rests on counts
// alone, so that neither timing nor threads can change a result.
inline constexpr int64_t kStepsPerVerdict = 256;

// One failing lane sends its whole vector down both paths. So from this share
// on, scattered failures cost about what the quick formulas save.
constexpr bool KeepsFailing(int64_t failures, int64_t instance_steps) {
  return failures > 0 && 32 * failures >= instance_steps;
}

// The source of a kernel's twin without guards.
class PlainKernel {
 public:
  virtual ~PlainKernel() = default;
  // It takes the same ports, or is null. Any thread may ask.
  virtual const Kernel* Get() = 0;
};

// Runs one kernel for one thread at a time, or else its twin.
class GuardWatch {
 public:
  GuardWatch(const Kernel& kernel, trace::GuardTotals& totals)
      : kernel_(&kernel), running_(&kernel), totals_(&totals) {}

  void Run(void* const* data, const int64_t* integers) {
    const trace::GuardListener listener = counts_.listener();
    running_->run(data, integers, running_->context, &listener);
  }

  // After the runs that make up one step of so many instances.
  void EndStep(int64_t instances) {
    if (running_->guard_line_count == 0) return;
    failures_ += counts_.Collect(
        {kernel_->guard_lines, static_cast<size_t>(kernel_->guard_line_count)},
        is_trial_ ? nullptr : totals_);
    instance_steps_ += instances;
    if (++steps_ == kStepsPerVerdict) Decide();
  }

  // Goes back to the guards, so that each run of a model is like its first.
  void Restart() {
    running_ = kernel_;
    steps_ = instance_steps_ = failures_ = 0;
    is_trial_ = false;
  }
  // The failures until the next Restart are not the model's.
  void BeginTrial() { is_trial_ = true; }

 private:
  void Decide() {
    const Kernel* plain =
        kernel_->plain != nullptr && KeepsFailing(failures_, instance_steps_)
            ? kernel_->plain->Get()
            : nullptr;
    Restart();
    if (plain != nullptr) running_ = plain;
  }

  const Kernel* kernel_;
  const Kernel* running_;
  trace::GuardTotals* totals_;
  trace::GuardCounts counts_;
  int64_t steps_ = 0;
  int64_t instance_steps_ = 0;
  int64_t failures_ = 0;
  bool is_trial_ = false;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_HOST_GUARD_WATCH_H_
