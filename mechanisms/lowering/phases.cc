#include "mechfuse/mechanisms/lowering/phases.h"

#include <algorithm>

namespace mechfuse::lowering {
namespace {

bool WritesConcentration(const Instance* instance) {
  const std::vector<nmodl::Variable>& variables = instance->module().variables;
  return std::any_of(variables.begin(), variables.end(),
                     [](const nmodl::Variable& variable) {
                       return variable.ion && variable.ion->written &&
                              IsConcentration(variable.ion->quantity);
                     });
}

}  // namespace

Phases::Phases(Compartment& compartment, const Ions& ions,
               std::deque<Instance>& instances)
    : compartment_(compartment), ions_(ions) {
  for (Instance& instance : instances) {
    const MechanismKind kind = instance.mechanism().kind;
    if (!instance.is_arbor()) {
      neuron_.push_back(&instance);
    } else if (kind == MechanismKind::kReversalPotential) {
      reversal_.push_back(&instance);
    } else {
      (kind == MechanismKind::kVoltage ? voltage_ : arbor_)
          .push_back(&instance);
    }
    if (!instance.module().program.interface.electrode_currents.empty()) {
      compartment.Shared("i_electrode");
    }
  }
  // NEURON puts the writers of concentrations first, the last loaded foremost.
  std::reverse(neuron_.begin(),
               std::stable_partition(neuron_.begin(), neuron_.end(),
                                     WritesConcentration));
  all_ = neuron_;
  for (Group* group : {&reversal_, &arbor_, &voltage_}) {
    std::sort(group->begin(), group->end(),
              [](const Instance* a, const Instance* b) {
                return a->mechanism().name < b->mechanism().name;
              });
    all_.insert(all_.end(), group->begin(), group->end());
  }
}

Block Phases::InitialValues(Term t) {
  Block block;
  Call(all_, EntryPoint::kStartTables, t, block);
  Call(all_, EntryPoint::kBeforeInitial, t, block);
  Update(
      "reset",
      [&](MapBuilder& builder) {
        ions_.ResetConcentrations(builder);
        ions_.ClearCurrents(builder);
      },
      block);
  // Arbor initialises twice, so that readers see what the writers produced.
  for (const Group* group : {&voltage_, &reversal_, &arbor_}) {
    Call(*group, EntryPoint::kFirstInitial, t, block);
  }
  WriteArborIons(t, block);
  Update(
      "nernst",
      [&](MapBuilder& builder) { ions_.InitializeReversals(builder); }, block);
  for (const Group* group : {&neuron_, &reversal_, &arbor_, &voltage_}) {
    Call(*group, EntryPoint::kInitial, t, block);
  }
  Call(all_, EntryPoint::kAfterInitial, t, block);
  return block;
}

Block Phases::InitialCurrents(Term t) {
  Block block;
  may_jump_states_ = false;
  Call(all_, EntryPoint::kBeforeBreakpoint, t, block);
  ClearSums(block);
  Call(neuron_, EntryPoint::kCurrents, t, block);
  may_jump_states_ = true;
  Call(all_, EntryPoint::kBeforeStep, t, block);
  return block;
}

Block Phases::Initialization(Term t) {
  Block block = InitialValues(t);
  Extend(block, InitialCurrents(t));
  return block;
}

Block Phases::Currents(Term t) {
  Block block;
  Call(all_, EntryPoint::kCheckTables, t, block);
  Call(all_, EntryPoint::kBeforeBreakpoint, t, block);
  Call(reversal_, EntryPoint::kCurrents, t, block);
  ClearSums(block);
  Call(neuron_, EntryPoint::kCurrents, t, block);
  Call(arbor_, EntryPoint::kCurrents, t, block);
  return block;
}

Block Phases::States(Term t) {
  Block block;
  // Arbor's readers expect the old concentrations, and NEURON's the new ones.
  Call(arbor_, EntryPoint::kStates, t, block);
  WriteArborIons(t, block);
  Call(neuron_, EntryPoint::kStates, t, block);
  Call(voltage_, EntryPoint::kCurrents, t, block);
  Call(voltage_, EntryPoint::kStates, t, block);
  Call(arbor_, EntryPoint::kPostEvent, t, block);
  Call(all_, EntryPoint::kAfterSolve, t, block);
  Call(all_, EntryPoint::kBeforeStep, t, block);
  return block;
}

Block Phases::Events(Term t) {
  Block block;
  Call(all_, EntryPoint::kEvent, t, block);
  return block;
}

void Phases::Call(const Group& group, EntryPoint entry, Term t, Block& block) {
  const Occasion occasion{.t = t,
                          .dt = compartment_.LoadShared("dt"),
                          .may_jump_states = may_jump_states_};
  for (Instance* instance : group) {
    Extend(block, LowerEntryPoint(*instance, entry, occasion));
  }
}

void Phases::Update(absl::string_view name,
                    absl::FunctionRef<void(MapBuilder&)> emit, Block& block) {
  Extend(block, compartment_.MapOverCells("membrane", name, emit));
}

void Phases::ClearSums(Block& block) {
  Update(
      "clear",
      [&](MapBuilder& builder) {
        for (const char* sum : {"i", "g", "i_electrode"}) {
          if (compartment_.HasShared(sum)) {
            builder.Set(compartment_.Shared(sum), builder.Real(0));
          }
        }
        ions_.ClearCurrents(builder);
        ions_.AdvanceReversals(builder);
      },
      block);
}

void Phases::WriteArborIons(Term t, Block& block) {
  Update(
      "base", [&](MapBuilder& builder) { ions_.ClearForArborWriters(builder); },
      block);
  Call(arbor_, EntryPoint::kWriteIons, t, block);
}

}  // namespace mechfuse::lowering
