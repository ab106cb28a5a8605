// What Arbor and modcc do around a mechanism's blocks.
#include <map>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/coupling.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/semantics/lint.h"
#include "mechfuse/mechanisms/lowering/translate/random.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"

namespace mechfuse::lowering {
namespace {

using nmodl::BlockKind;
using nmodl::Expression;
using nmodl::ExpressionKind;
using nmodl::IonQuantity;
using nmodl::Variable;
using nmodl::VariableKind;

// The conductance is the derivative by v of the text of the first assignment to
// each current, evaluated at the end of BREAKPOINT.
class ConductanceFinder {
 public:
  explicit ConductanceFinder(Translator& translator) : translator_(translator) {
    for (const Variable* current : CurrentsOf(translator.instance().module())) {
      unassigned_[current->name] = current;
    }
  }

  bool Take(const nmodl::Statement& statement) {
    const auto* assignment = std::get_if<nmodl::Assignment>(&statement.node);
    if (assignment == nullptr) return false;
    const auto current = unassigned_.extract(assignment->target.name);
    if (current.empty()) return false;
    Sparse& slope = slopes_[current.key()].second;
    slopes_[current.key()].first = current.mapped();
    locations_[current.key()] = statement.location;
    translator_.Assign(assignment->target, Evaluate(assignment->value, slope));
    return true;
  }

  // By the current's name, which is the order in which modcc adds them.
  const std::map<std::string, std::pair<const Variable*, Sparse>>& slopes()
      const {
    return slopes_;
  }

  void WarnOfLostConductances(const Block& breakpoint) const {
    const ExprPool& exprs = translator_.builder().graph().exprs();
    DataSet follow_v = {translator_.voltage().data};
    VisitStoresUntilStable(
        exprs, breakpoint, [&](const Store& store, absl::Span<const ExprId>) {
          return LoadsAny(
                     exprs, store.value,
                     [&](DataId data) { return follow_v.contains(data); }) &&
                 follow_v.insert(store.target.data).second;
        });
    for (const auto& [name, entry] : slopes_) {
      const DataId current =
          translator_.instance().ElementOf(*entry.first).data;
      if (entry.second || !follow_v.contains(current)) continue;
      translator_.diagnostics().Warn(
          locations_.at(name),
          absl::StrCat("'", name,
                       "' depends on v in a way that Arbor cannot "
                       "differentiate, so it adds no conductance"),
          "write the factor (v - e) out in this statement, without fabs, min, "
          "max, exprelr or safeinv");
    }
  }

 private:
  // A call that is the whole right side is inlined before modcc differentiates,
  // so the text that counts is then that of the function's first result.
  Term Evaluate(const Expression& value, Sparse& slope) {
    const nmodl::Block* callee =
        value.kind == ExpressionKind::kCall
            ? translator_.instance().FindBlock(value.name)
            : nullptr;
    const DataId v = translator_.voltage().data;
    if (callee == nullptr || callee->kind != BlockKind::kFunction ||
        HasTable(*callee)) {
      const Term term = translator_.Value(value);
      if (!HasUnknownDerivative(translator_.instance().module(), value)) {
        slope = Derivative(term, v);
      }
      return term;
    }
    std::vector<Slot> arguments;
    for (const Expression& operand : value.operands) {
      const Term term = translator_.Value(operand);
      const bool is_v =
          operand.kind == ExpressionKind::kVariable && Loads(term, v);
      arguments.push_back(translator_.Argument(*callee, arguments.size(), term,
                                               /*by_name=*/is_v));
    }
    bool is_first = true;
    return translator_.Inline(
        *callee, std::move(arguments), [&](const nmodl::Statement& statement) {
          const auto* result = std::get_if<nmodl::Assignment>(&statement.node);
          if (result == nullptr || result->target.name != value.name ||
              !std::exchange(is_first, false)) {
            return false;
          }
          translator_.Assign(result->target, Evaluate(result->value, slope));
          return true;
        });
  }

  Translator& translator_;
  std::map<std::string, const Variable*> unassigned_;
  std::map<std::string, std::pair<const Variable*, Sparse>> slopes_;
  std::map<std::string, SourceLocation> locations_;
};

class ArborSemantics {
 public:
  explicit ArborSemantics(Translator& translator)
      : translator_(translator),
        instance_(translator.instance()),
        compartment_(instance_.compartment()),
        coupling_(instance_.coupling()),
        builder_(translator.builder()),
        module_(instance_.module()),
        kind_(instance_.mechanism().kind) {
    for (const Variable& variable : module_.variables) {
      if (!variable.ion || variable.ion->quantity == IonQuantity::kValence) {
        continue;
      }
      const bool is_own =
          IsConcentration(variable.ion->quantity) &&
          (variable.kind == VariableKind::kState || !instance_.is_arbor());
      (is_own ? concentration_states_ : ion_variables_).push_back(&variable);
    }
  }

  bool Initial(bool is_first) {
    if (is_first) RestartRandom(instance_, builder_);
    // A file from NEURON counts on the ion's value, where Arbor has NaN.
    if (is_first && !instance_.follows_modcc()) {
      for (const Variable* state : concentration_states_) {
        builder_.Set(instance_.ElementOf(*state),
                     builder_.Load(instance_.IonArray(*state)));
      }
    }
    translator_.occasion().initializes = true;
    translator_.occasion().may_send_events = true;
    translator_.occasion().dt = builder_.Real(0);
    Exchange([&] { RunBlocks(translator_, BlockKind::kInitial); });
    if (module_.FindBlock(BlockKind::kPostEvent) != nullptr) {
      coupling_.WatchForSpikes(translator_);
    }
    return true;
  }

  bool Currents() {
    if (kind_ == MechanismKind::kJunction) {
      coupling_.IfConnected(translator_, [&] { AddCurrents(); });
    } else {
      AddCurrents();
    }
    return true;
  }

  bool States() {
    if (!HasSolves(module_)) return false;
    Exchange([&] { RunSolves(translator_); });
    return true;
  }

  bool Event() {
    const nmodl::Block* block = module_.FindBlock(BlockKind::kNetReceive);
    if (block == nullptr) return false;
    Block code = builder_.Capture(
        [&] { coupling_.Receive(translator_, *block, [] {}, [] {}); });
    coupling_.IfEvent(translator_, [&] {
      Exchange([&] { builder_.Append(std::move(code)); });
    });
    return true;
  }

  bool WriteIons() {
    bool writes = false;
    for (const Variable* state : concentration_states_) {
      if (!state->ion->written) continue;
      AddConcentration(*state);
      writes = true;
    }
    return writes;
  }

  bool PostEvent() {
    const nmodl::Block* block = module_.FindBlock(BlockKind::kPostEvent);
    if (block == nullptr) return false;
    coupling_.ForEachSpike(translator_, [&](Term since) {
      Translator::Names names;
      for (const nmodl::Identifier& argument : block->arguments) {
        names[argument.text] = {{builder_.Local(argument.text, since)}};
      }
      Exchange([&] { translator_.Run(block->body, names); });
    });
    return true;
  }

 private:
  Term Load(const Variable& variable) const {
    return builder_.Load(instance_.ElementOf(variable));
  }

  void AddConcentration(const Variable& variable) {
    builder_.Accumulate(instance_.IonArray(variable),
                        coupling_.AsShare(translator_, Load(variable)));
  }

  // Runs `emit` between the loads and stores of shared variables.
  void Exchange(MapBuilder::Emitter emit) {
    if (kind_ == MechanismKind::kJunction) {
      translator_.Define("v_peer",
                         {.value = coupling_.PeerVoltage(translator_)});
    }
    Block code = builder_.Capture(emit);
    const Flow flow = AnalyzeFlow(builder_.graph(), code);
    for (const Variable* variable : ion_variables_) {
      const Memlet& copy = instance_.ElementOf(*variable);
      if (flow.inputs.contains(copy.data) || flow.written.contains(copy.data)) {
        builder_.Set(copy, ValueOnEntry(*variable, flow));
      }
    }
    builder_.Append(std::move(code));
    for (const Variable* variable : ion_variables_) {
      if (variable->ion->written &&
          flow.written.contains(instance_.ElementOf(*variable).data)) {
        Publish(*variable);
      }
    }
    if (kind_ == MechanismKind::kVoltage &&
        flow.written.contains(translator_.voltage().data)) {
      builder_.Set(compartment_.Shared("v"),
                   builder_.Load(translator_.voltage()));
    }
  }

  Term ValueOnEntry(const Variable& variable, const Flow& flow) {
    const nmodl::IonRole& role = *variable.ion;
    if (role.written && role.quantity != IonQuantity::kDiffusive) {
      const auto read = flow.inputs.find(instance_.ElementOf(variable).data);
      if (role.read && read != flow.inputs.end()) {
        instance_.diagnostics().Warn(
            read->second,
            absl::StrCat(
                "'", variable.name,
                "' is both READ and WRITten, so in Arbor it reads as 0"));
      }
      return builder_.Real(0);
    }
    return coupling_.ReadIon(translator_, variable);
  }

  void Publish(const Variable& variable) {
    const IonQuantity quantity = variable.ion->quantity;
    if (IsConcentration(quantity)) {
      instance_.diagnostics().Warn(
          variable.location,
          absl::StrCat("'", variable.name,
                       "' is written but is no STATE, so Arbor adds it to the "
                       "ion's and wipes it at the end of the step"),
          "declare it as a STATE");
      AddConcentration(variable);
    } else if (quantity != IonQuantity::kCurrent) {
      coupling_.WriteIon(translator_, variable);
    }
  }

  void AddCurrents() {
    const std::vector<const Variable*> currents = CurrentsOf(module_);
    for (const Variable* current : currents) {
      if (current->kind == VariableKind::kAssigned ||
          current->kind == VariableKind::kIon) {
        builder_.Set(instance_.ElementOf(*current), builder_.Real(0));
      }
    }
    ConductanceFinder finder(translator_);
    Exchange([&] {
      Block code = builder_.Capture([&] {
        RunBreakpoint(translator_, [&](const nmodl::Statement& statement) {
          return finder.Take(statement);
        });
      });
      finder.WarnOfLostConductances(code);
      builder_.Append(std::move(code));
    });

    Sparse total;
    for (const Variable* current : currents) {
      if (current->current == nmodl::CurrentRole::kElectrode) {
        instance_.diagnostics().Refuse(current->location,
                                       "Arbor has no ELECTRODE_CURRENT",
                                       "use NEURON's semantics for this file");
      }
      total = Plus(total, Load(*current));
      if (current->ion) {
        AddToSum(translator_, instance_.IonArray(*current), Load(*current));
      }
    }
    Sparse conductance;
    for (const auto& [name, entry] : finder.slopes()) {
      const auto& [current, slope] = entry;
      conductance = Plus(conductance, slope);
      if (!slope || !current->ion) continue;
      if (const auto sum = instance_.ions().Conductance(instance_.mechanism(),
                                                        current->ion->ion)) {
        AddToSum(translator_, *sum, *slope);
      }
    }
    if (total) AddToSum(translator_, compartment_.Shared("i"), *total);
    if (conductance) {
      AddToSum(translator_, compartment_.Shared("g"), *conductance);
    }
  }

  Translator& translator_;
  Instance& instance_;
  Compartment& compartment_;
  Coupling& coupling_;
  MapBuilder& builder_;
  const nmodl::Module& module_;
  const MechanismKind kind_;
  std::vector<const Variable*> concentration_states_;
  std::vector<const Variable*> ion_variables_;  // The others.
};

}  // namespace

bool EmitArborEntryPoint(Translator& translator, EntryPoint entry) {
  ArborSemantics semantics(translator);
  switch (entry) {
    case EntryPoint::kFirstInitial:
    case EntryPoint::kInitial:
      return semantics.Initial(entry == EntryPoint::kFirstInitial);
    case EntryPoint::kCurrents:
      return semantics.Currents();
    case EntryPoint::kStates:
      return semantics.States();
    case EntryPoint::kEvent:
      return semantics.Event();
    case EntryPoint::kWriteIons:
      return semantics.WriteIons();
    case EntryPoint::kPostEvent:
      return semantics.PostEvent();
    default:
      return false;
  }
}

}  // namespace mechfuse::lowering
