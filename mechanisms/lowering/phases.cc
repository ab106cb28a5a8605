#include "mechfuse/mechanisms/lowering/phases.h"

#include <algorithm>
#include <utility>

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

Block Joined(const Pieces& pieces) {
  Block block;
  for (const Piece& piece : pieces) Extend(block, piece.code);
  return block;
}

Phases::Phases(Driver& driver)
    : compartment_(driver.compartment()), ions_(driver.ions()) {
  for (Instance& instance : driver.instances()) {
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
      compartment_.Shared("i_electrode");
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

Pieces Phases::InitialValues(Term t) {
  Pieces pieces;
  Call(all_, EntryPoint::kStartTables, t, pieces);
  Call(all_, EntryPoint::kBeforeInitial, t, pieces);
  Update(
      "reset",
      [&](MapBuilder& builder) {
        ions_.ResetConcentrations(builder);
        ions_.ClearCurrents(builder);
      },
      pieces);
  // Arbor initialises twice, so that readers see what the writers produced.
  for (const Group* group : {&voltage_, &reversal_, &arbor_}) {
    Call(*group, EntryPoint::kFirstInitial, t, pieces);
  }
  WriteArborIons(t, pieces);
  Update(
      "nernst",
      [&](MapBuilder& builder) { ions_.InitializeReversals(builder); }, pieces);
  for (const Group* group : {&neuron_, &reversal_, &arbor_, &voltage_}) {
    Call(*group, EntryPoint::kInitial, t, pieces);
  }
  Call(all_, EntryPoint::kAfterInitial, t, pieces);
  return pieces;
}

Pieces Phases::InitialCurrents(Term t) {
  Pieces pieces;
  may_jump_states_ = false;
  Call(all_, EntryPoint::kBeforeBreakpoint, t, pieces);
  ClearSums(pieces);
  Call(neuron_, EntryPoint::kCurrents, t, pieces);
  may_jump_states_ = true;
  Call(all_, EntryPoint::kBeforeStep, t, pieces);
  return pieces;
}

Pieces Phases::Initialization(Term t) {
  Pieces pieces = InitialValues(t);
  for (Piece& piece : InitialCurrents(t)) pieces.push_back(std::move(piece));
  return pieces;
}

Pieces Phases::Currents(Term t) {
  Pieces pieces;
  Call(all_, EntryPoint::kCheckTables, t, pieces);
  Call(all_, EntryPoint::kBeforeBreakpoint, t, pieces);
  Call(reversal_, EntryPoint::kCurrents, t, pieces);
  ClearSums(pieces);
  Call(neuron_, EntryPoint::kCurrents, t, pieces);
  Call(arbor_, EntryPoint::kCurrents, t, pieces);
  return pieces;
}

Pieces Phases::States(Term t) {
  Pieces pieces;
  // Arbor's readers expect the old concentrations, and NEURON's the new ones.
  Call(arbor_, EntryPoint::kStates, t, pieces);
  WriteArborIons(t, pieces);
  Call(neuron_, EntryPoint::kStates, t, pieces);
  Call(voltage_, EntryPoint::kCurrents, t, pieces);
  Call(voltage_, EntryPoint::kStates, t, pieces);
  Call(arbor_, EntryPoint::kPostEvent, t, pieces);
  Call(all_, EntryPoint::kAfterSolve, t, pieces);
  Call(all_, EntryPoint::kBeforeStep, t, pieces);
  return pieces;
}

Pieces Phases::Events(Term t) {
  Pieces pieces;
  Call(all_, EntryPoint::kEvent, t, pieces);
  return pieces;
}

void Phases::Call(const Group& group, EntryPoint entry, Term t,
                  Pieces& pieces) {
  const Occasion occasion{.t = t,
                          .dt = compartment_.LoadShared("dt"),
                          .may_jump_states = may_jump_states_};
  for (Instance* instance : group) {
    Block code = LowerEntryPoint(*instance, entry, occasion);
    if (code.empty()) continue;
    instance->sites().Connect(compartment_.graph(), code);
    pieces.push_back({std::move(code), instance, entry});
  }
}

void Phases::Update(absl::string_view name,
                    absl::FunctionRef<void(MapBuilder&)> emit, Pieces& pieces) {
  pieces.push_back({compartment_.MapOverCells(name, emit)});
}

void Phases::ClearSums(Pieces& pieces) {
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
      pieces);
}

void Phases::WriteArborIons(Term t, Pieces& pieces) {
  Update(
      "base", [&](MapBuilder& builder) { ions_.ClearForArborWriters(builder); },
      pieces);
  Call(arbor_, EntryPoint::kWriteIons, t, pieces);
}

}  // namespace mechfuse::lowering
