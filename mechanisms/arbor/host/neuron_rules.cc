#include "mechfuse/mechanisms/arbor/host/neuron_rules.h"

#include <algorithm>

namespace mechfuse::arbor {

void NeuronRules::BeforeInit(const Member& member, bool is_first) {
  if (!is_first) {
    if (std::exchange(progress_, Progress::kSecondInit) ==
        Progress::kSecondInit) {
      return;
    }
    writer_order_.Require(members_, *back_end_);
    reversals_.Start(members_, *back_end_);
    return;
  }
  if (std::exchange(progress_, Progress::kFirstInit) != Progress::kFirstInit) {
    sharing_.Clear();
    writer_order_.Clear();
  }
  sharing_.Add(member, *back_end_);
  writer_order_.Add(member, *back_end_);
  // NEURON's writers of concentrations initialise only this first time.
  const abi::Type& type = member.type->abi;
  if (member.type->neuron &&
      std::any_of(type.ions, type.ions + type.n_ions, [](const abi::Ion& ion) {
        return ion.write_int_concentration || ion.write_ext_concentration;
      })) {
    reversals_.Start(members_, *back_end_);
  }
}

void NeuronRules::BeforeCurrents() {
  if (progress_ != Progress::kSteps) {
    sharing_.Require(SharedValue::kEqualAtStart | SharedValue::kKeptByInitial,
                     *back_end_);
    reversals_.Settle(*back_end_);
    progress_ = Progress::kSteps;
  }
  reversals_.Advance();
  sharing_.Require(SharedValue::kEqualForCurrents | SharedValue::kKeptBySteps,
                   *back_end_);
}

void NeuronRules::BeforeStates() {
  sharing_.Require(SharedValue::kEqualForStates | SharedValue::kKeptBySteps,
                   *back_end_);
}

}  // namespace mechfuse::arbor
