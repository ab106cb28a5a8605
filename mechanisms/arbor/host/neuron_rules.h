// Applies reversals.h and neuron_checks.h at the right moments in Arbor's
// hooks.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_RULES_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_RULES_H_

#include <memory>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/neuron_checks.h"
#include "mechfuse/mechanisms/arbor/host/reversals.h"

namespace mechfuse::arbor {

// For one cell group. All but `Add` may throw std::runtime_error.
class NeuronRules {
 public:
  void set_back_end(std::unique_ptr<const BackEnd> back_end) {
    back_end_ = std::move(back_end);
  }
  void Add(const Member& member) { members_.push_back(member); }

  void BeforeInit(const Member& member, bool is_first);
  // Before the first events or currents of a step, and before its first states.
  void BeforeCurrents();
  void BeforeStates();

 private:
  enum class Progress { kFirstInit, kSecondInit, kSteps };

  std::unique_ptr<const BackEnd> back_end_ = std::make_unique<CpuBackEnd>();
  std::vector<Member> members_;
  Progress progress_ = Progress::kSteps;
  Reversals reversals_;
  SharingCheck sharing_;
  WriterOrderCheck writer_order_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_RULES_H_
