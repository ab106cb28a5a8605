// What NEURON does around a mechanism's blocks. The mechanism works on copies
// of its ions' variables, which are loaded on entry and stored on exit.
#include <algorithm>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/coupling.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/solvers/variable_step.h"
#include "mechfuse/mechanisms/lowering/translate/random.h"
#include "mechfuse/mechanisms/lowering/translate/table_timing.h"

namespace mechfuse::lowering {
namespace {

using nmodl::BlockKind;
using nmodl::IonQuantity;
using nmodl::Variable;
using nmodl::VariableKind;

// The step in v, in mV, over which a conductance is found.
constexpr double kProbe = 0.001;

// Whether a statement of `body` itself, not of a callee, names the variable.
bool Names(const nmodl::Body& body, const std::string& name) {
  bool found = false;
  nmodl::ForEachSubexpression(body, [&](const nmodl::Expression& part) {
    found |= part.kind == nmodl::ExpressionKind::kVariable && part.name == name;
  });
  return found;
}

class NeuronSemantics {
 public:
  explicit NeuronSemantics(Translator& translator)
      : translator_(translator),
        instance_(translator.instance()),
        builder_(translator.builder()),
        module_(instance_.module()),
        currents_(CurrentsOf(module_)) {
    for (const Variable& variable : module_.variables) {
      if (variable.ion && variable.ion->quantity != IonQuantity::kValence) {
        ion_variables_.push_back(&variable);
      }
    }
  }

  bool Initial() {
    translator_.occasion().may_send_events = true;
    translator_.occasion().initializes = true;
    RestartRandom(instance_, builder_);
    LoadIons();
    for (const Variable& variable : module_.variables) {
      if (variable.kind == VariableKind::kState && !IsIonAmount(variable)) {
        ResetState(variable);
      }
    }
    RunBlocks(translator_, BlockKind::kInitial);
    StoreIons();
    for (const Variable* variable : ion_variables_) {
      if (IsIonAmount(*variable) && variable->ion->written) {
        instance_.ions().UpdateReversal(builder_, instance_.mechanism(),
                                        variable->ion->ion);
      }
    }
    return true;
  }

  bool Currents() {
    if (currents_.empty() || !Has(BlockKind::kBreakpoint)) return false;
    LoadIons();
    if (const nmodl::Block* block = IntegratedBlock(module_);
        block != nullptr && translator_.occasion().is_variable_step &&
        ReadsOwnCurrent(module_)) {
      EmitDerivatives(translator_, *block);
    }
    const Flows flows = StatesConductances() ? RunOnce() : RunTwice();

    Compartment& compartment = instance_.compartment();
    const bool is_electrode =
        !module_.program.interface.electrode_currents.empty();
    // A simulator that keeps no sum of electrode currents takes them as inward.
    const bool is_apart = is_electrode && compartment.HasShared("i_electrode");
    const Term total = Sum(flows.currents);
    AddToSum(translator_, compartment.Shared(is_apart ? "i_electrode" : "i"),
             is_electrode && !is_apart ? -total : total);
    AddToSum(translator_, compartment.Shared("g"),
             is_electrode ? -flows.conductance : flows.conductance);
    for (size_t k = 0; k < currents_.size(); ++k) {
      if (currents_[k]->ion) {
        AddToSum(translator_, instance_.IonArray(*currents_[k]),
                 flows.currents[k]);
      }
    }
    for (const auto& [ion, conductance] : flows.by_ion) {
      if (const auto sum =
              instance_.ions().Conductance(instance_.mechanism(), ion)) {
        AddToSum(translator_, *sum, conductance);
      }
    }
    StoreIons();
    return true;
  }

  // A BREAKPOINT that yields no current runs here, after the SOLVEs.
  bool States() {
    if (!HasSolves(module_) && !currents_.empty()) return false;
    LoadIons();
    RunSolves(translator_);
    if (currents_.empty()) RunBreakpoint(translator_);
    StoreIons();
    return true;
  }

  bool Derivatives() {
    const nmodl::Block* block = IntegratedBlock(module_);
    if (block == nullptr) return false;
    LoadIons();
    EmitDerivatives(translator_, *block);
    StoreIons();
    return true;
  }

  bool Correction() {
    const nmodl::Block* block = IntegratedBlock(module_);
    if (block == nullptr) return false;
    LoadIons();
    EmitCorrection(translator_, *block);
    return true;
  }

  // Only the concentrations that the block itself names are exchanged, and what
  // it assigns to v does reach the membrane.
  bool Event() {
    const nmodl::Block* block = module_.FindBlock(BlockKind::kNetReceive);
    if (block == nullptr) return false;
    std::erase_if(ion_variables_, [&](const Variable* variable) {
      return !IsIonAmount(*variable) || !Names(block->body, variable->name);
    });
    instance_.coupling().Receive(
        translator_, *block, [&] { LoadIons(); },
        [&] {
          std::erase_if(ion_variables_, [](const Variable* variable) {
            return variable->kind != VariableKind::kState;
          });
          StoreIons();
          const Variable* v = module_.FindVariable("v");
          if (v != nullptr && instance_.IsWritten(*v) &&
              Names(block->body, "v")) {
            builder_.Set(instance_.compartment().Shared("v"),
                         builder_.Load(translator_.voltage()));
          }
        });
    return true;
  }

  bool Plain(BlockKind kind) {
    if (!Has(kind)) return false;
    LoadIons();
    RunBlocks(translator_, kind);
    StoreIons();
    // NEURON adds the ions' currents once more. That shows only in a recording,
    // and in another host later mechanisms would see it too.
    if (&instance_.coupling() != &OwnCoupling()) return true;
    for (const Variable* current : currents_) {
      if (current->ion) {
        AddToSum(translator_, instance_.IonArray(*current), Load(*current));
      }
    }
    return true;
  }

 private:
  struct Flows {
    std::vector<Term> currents;  // As `currents_`.
    Term conductance;
    std::vector<std::pair<std::string, Term>> by_ion;
  };

  static bool IsIonAmount(const Variable& variable) {
    return variable.ion && (IsConcentration(variable.ion->quantity) ||
                            variable.ion->quantity == IonQuantity::kDiffusive);
  }

  static Term Sum(const std::vector<Term>& terms) {
    Sparse sum;
    for (const Term& term : terms) sum = Plus(sum, term);
    return *sum;
  }

  bool Has(BlockKind kind) const { return module_.FindBlock(kind) != nullptr; }

  Term Load(const Variable& variable) const {
    return builder_.Load(instance_.ElementOf(variable));
  }

  void LoadIons() {
    for (const Variable* variable : ion_variables_) {
      if (variable->ion->read || IsIonAmount(*variable)) {
        builder_.Set(instance_.ElementOf(*variable),
                     instance_.coupling().ReadIon(translator_, *variable));
      }
    }
  }

  void StoreIons() {
    for (const Variable* variable : ion_variables_) {
      if (variable->ion->written &&
          variable->ion->quantity != IonQuantity::kCurrent) {
        instance_.coupling().WriteIon(translator_, *variable);
      }
    }
  }

  // State `m` starts as the variable `m0`, or else as its START value.
  void ResetState(const Variable& state) {
    Term start = builder_.Real(DefaultValue(state, Semantics::kNeuron));
    const Slot* named = instance_.Find(state.name + "0");
    if (named != nullptr && named->value) {
      start = *named->value;
    } else if (named != nullptr && !named->variable->length &&
               named->variable->kind != VariableKind::kState) {
      start = builder_.Load(named->elements.front());
    }
    for (const Memlet& element : instance_.Find(state.name)->elements) {
      builder_.Set(element, start);
    }
  }

  // NEURON ignores CONDUCTANCE in a file that is not thread-safe.
  bool StatesConductances() const {
    if (!module_.is_thread_safe) return false;
    bool found = false;
    nmodl::ForEachStatement(
        module_.FindBlock(BlockKind::kBreakpoint)->body,
        [&](const nmodl::Statement& statement) {
          found |= std::holds_alternative<nmodl::Conductance>(statement.node);
        });
    return found;
  }

  // With CONDUCTANCE, the currents and conductances may be BREAKPOINT's LOCALs.
  Flows RunOnce() {
    Flows flows{std::vector(currents_.size(), builder_.Real(0)),
                builder_.Real(0)};
    const auto value_of = [&](const std::string& name,
                              const SourceLocation& location) {
      return translator_.Value({.kind = nmodl::ExpressionKind::kVariable,
                                .location = location,
                                .name = name});
    };
    RunBreakpoint(translator_, [&](const nmodl::Statement& statement) {
      const auto* stated = std::get_if<nmodl::Conductance>(&statement.node);
      if (stated == nullptr) return false;
      const Term g = value_of(stated->variable.text, stated->variable.location);
      flows.conductance = flows.conductance + g;
      if (stated->ion) flows.by_ion.emplace_back(stated->ion->text, g);
      for (size_t k = 0; k < currents_.size(); ++k) {
        flows.currents[k] = value_of(currents_[k]->name, statement.location);
      }
      return true;
    });
    return flows;
  }

  // Runs BREAKPOINT at v + kProbe and at v. Only v is restored between the
  // runs, and state_discontinuity acts only in the first.
  Flows RunTwice() {
    const Term v = instance_.compartment().LoadShared("v");
    builder_.Set(translator_.voltage(), v + kProbe);
    RunBreakpoint(translator_);
    std::vector<Term> probed;
    std::vector<Term> currents;
    for (const Variable* current : currents_) {
      currents.push_back(Load(*current));
      probed.push_back(
          builder_.Pin(current->name + ".probed", currents.back()));
    }
    builder_.Set(translator_.voltage(), v);
    translator_.occasion().may_jump_states = false;
    RunBreakpoint(translator_);

    Flows flows{currents, (Sum(probed) - Sum(currents)) / kProbe};
    for (size_t k = 0; k < currents_.size(); ++k) {
      if (currents_[k]->ion) {
        flows.by_ion.emplace_back(currents_[k]->ion->ion,
                                  (probed[k] - currents[k]) / kProbe);
      }
    }
    return flows;
  }

  Translator& translator_;
  Instance& instance_;
  MapBuilder& builder_;
  const nmodl::Module& module_;
  const std::vector<const Variable*> currents_;
  std::vector<const Variable*> ion_variables_;
};

}  // namespace

bool EmitNeuronEntryPoint(Translator& translator, EntryPoint entry) {
  NeuronSemantics semantics(translator);
  // NEURON lets state_discontinuity act only once its first initialisation has
  // ended.
  if (entry == EntryPoint::kInitial || entry == EntryPoint::kBeforeInitial ||
      entry == EntryPoint::kAfterInitial) {
    translator.occasion().may_jump_states = false;
  }
  switch (entry) {
    case EntryPoint::kInitial:
      return semantics.Initial();
    case EntryPoint::kCurrents:
      return semantics.Currents();
    case EntryPoint::kStates:
      return semantics.States();
    case EntryPoint::kEvent:
      return semantics.Event();
    case EntryPoint::kBeforeInitial:
      return semantics.Plain(BlockKind::kBeforeInitial);
    case EntryPoint::kAfterInitial:
      return semantics.Plain(BlockKind::kAfterInitial);
    case EntryPoint::kBeforeBreakpoint:
      return semantics.Plain(BlockKind::kBeforeBreakpoint);
    case EntryPoint::kAfterSolve:
      return semantics.Plain(BlockKind::kAfterSolve);
    case EntryPoint::kBeforeStep:
      return semantics.Plain(BlockKind::kBeforeStep);
    case EntryPoint::kDerivatives:
      return semantics.Derivatives();
    case EntryPoint::kCorrection:
      return semantics.Correction();
    case EntryPoint::kStartTables:
      return StartTables(translator);
    case EntryPoint::kCheckTables:
      return CheckTables(translator);
    case EntryPoint::kRefillTables:
      return RefillTables(translator);
    default:
      return false;
  }
}

}  // namespace mechfuse::lowering
