#include "mechfuse/mechanisms/lowering/instance.h"

#include <cmath>
#include <limits>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/coupling.h"

namespace mechfuse::lowering {
namespace {

using nmodl::IonQuantity;
using nmodl::Variable;
using nmodl::VariableKind;
using nmodl::Visibility;

// The variables that `statement` changes other than by assignment.
std::vector<std::string> IndirectTargets(const nmodl::Statement& statement) {
  std::vector<std::string> names;
  if (const auto* table = std::get_if<nmodl::Table>(&statement.node)) {
    for (const nmodl::Identifier& name : table->variables) {
      names.push_back(name.text);
    }
  }
  nmodl::ForEachSubexpression(statement, [&](const nmodl::Expression& call) {
    if (call.kind == nmodl::ExpressionKind::kCall &&
        call.name == "state_discontinuity" && !call.operands.empty()) {
      names.push_back(call.operands[0].name);
    }
  });
  return names;
}

}  // namespace

bool HasOneValue(const Variable& variable) {
  if (variable.ion || variable.current != nmodl::CurrentRole::kNone) {
    return false;
  }
  switch (variable.kind) {
    case VariableKind::kParameter:
      return variable.visibility != Visibility::kRange;
    case VariableKind::kAssigned:
      return variable.visibility == Visibility::kGlobal;
    default:
      return variable.kind == VariableKind::kFileLocal;
  }
}

double DefaultValue(const Variable& variable, Semantics semantics) {
  if (variable.is_per_thread && semantics == Semantics::kNeuron) return 0;
  const double exact = variable.value.value_or(0);
  double rounded = 0;
  // NEURON's translator prints these with "%g".
  return semantics == Semantics::kNeuron &&
                 absl::SimpleAtod(absl::StrFormat("%g", exact), &rounded)
             ? rounded
             : exact;
}

double DefaultValue(const Variable& variable, const Mechanism& mechanism) {
  return !variable.value && variable.used && FollowsModcc(mechanism)
             ? NAN
             : DefaultValue(variable, mechanism.semantics);
}

Instance::Instance(const Mechanism& mechanism, const Sites& sites,
                   Compartment& compartment, const Ions& ions,
                   const LowerOptions& options)
    : mechanism_(mechanism),
      sites_(sites),
      compartment_(compartment),
      ions_(ions),
      options_(options),
      diagnostics_(*mechanism.module),
      effects_(mechanism.module->program),
      coupling_(&OwnCoupling()) {
  for (const nmodl::Block& block : module().program.blocks) {
    nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
      for (const std::string& name : IndirectTargets(statement)) {
        written_indirectly_.insert(name);
      }
    });
  }
  for (const Variable& variable : module().variables) Declare(variable);
}

void Instance::Declare(const Variable& variable) {
  ExprPool& exprs = compartment_.graph().exprs();
  if (variable.ion && variable.length) {
    diagnostics_.Halt(variable.location,
                      "an ion's variable cannot be an array");
  } else if (variable.ion && variable.ion->quantity == IonQuantity::kValence) {
    slots_[variable.name].value = ions_.Valence(mechanism_, variable.ion->ion);
  } else if (variable.ion &&
             variable.ion->quantity == IonQuantity::kCurrentSlope) {
    diagnostics_.Halt(variable.location,
                      absl::StrCat("access to an ion's dI/dv ('", variable.name,
                                   "') is not supported"));
  } else if (variable.kind == VariableKind::kConstant) {
    slots_[variable.name].value =
        Term(exprs, exprs.Real(variable.value.value_or(0)));
  } else if (variable.kind == VariableKind::kBuiltin) {
    DeclareBuiltin(variable);
  } else if (variable.kind != VariableKind::kWhiteNoise) {
    DeclareElements(variable);
  }
}

void Instance::DeclareBuiltin(const Variable& variable) {
  const std::string& name = variable.name;
  if (variable.used &&
      (name == "celsius" || name == "diam" || name == "area")) {
    slots_[name] = {{compartment_.Shared(name)}, std::nullopt, &variable};
  }
}

void Instance::DeclareElements(const Variable& variable) {
  if (!diagnostics_.Grow(variable.length.value_or(1), variable.location)) {
    return;
  }
  const bool is_pointer = variable.kind == VariableKind::kPointer;
  const bool is_parameter = variable.kind == VariableKind::kParameter;
  // In NEURON a concentration that is a STATE is only a copy of the ion's.
  const bool is_state =
      variable.kind == VariableKind::kState &&
      (is_arbor() || !variable.ion || !IsConcentration(variable.ion->quantity));
  const bool is_setting = HasOneValue(variable) && !IsWritten(variable);
  const bool is_public = is_parameter || is_state || is_pointer || is_setting ||
                         variable.visibility == Visibility::kRange;
  double value = 0;
  if (is_parameter) value = DefaultValue(variable, mechanism_);
  // Arbor fills a mechanism's own variables with NaN before INITIAL runs.
  const bool starts_unset =
      follows_modcc() && variable.current == nmodl::CurrentRole::kNone &&
      (is_state || variable.kind == VariableKind::kAssigned);
  if (is_pointer || starts_unset) {
    value = std::numeric_limits<double>::quiet_NaN();
  }

  Slot& slot = slots_[variable.name];
  slot.variable = &variable;
  for (int k = 0; k < variable.length.value_or(1); ++k) {
    std::string name = Qualify(variable.name);
    std::string spelling = name;
    if (variable.length) {
      absl::StrAppend(&name, ".", k);
      absl::StrAppend(&spelling, "[", k, "]");
    }
    const Data data{
        .name = name, .default_value = value, .location = variable.location};
    const bool is_per_cell = is_setting && options_.per_cell.contains(spelling);
    const Memlet element =
        is_setting && !is_per_cell ? Memlet{AddData(data)} : AddArray(data);
    if (is_per_cell) compartment_.NotePerCell(element.data);
    slot.elements.push_back(element);
    ModelVariable& published =
        compartment_.Publish(element, variable.unit, spelling);
    if (is_pointer && variable.used) {
      published.missing = "it is a POINTER that is bound to no variable";
    } else if (is_parameter && std::isnan(value) && variable.used) {
      published.missing =
          "it is a PARAMETER with no default, which in Arbor is NaN";
    }
    if (is_state) compartment_.model().columns.push_back(spelling);
    if (!is_public) private_arrays_.push_back(element.data);
    if (HasOneValue(variable) && !is_setting && !is_arbor()) {
      shared_in_neuron_[element.data] = &variable;
    }
  }
}

const Slot* Instance::Find(const std::string& name) const {
  const auto found = slots_.find(name);
  return found == slots_.end() ? nullptr : &found->second;
}

bool Instance::SeesRawCurrent(const Variable& variable) const {
  return is_arbor() && variable.ion->quantity == IonQuantity::kCurrent &&
         (mechanism_.kind == MechanismKind::kPoint ||
          mechanism_.kind == MechanismKind::kJunction);
}

void Instance::BindPointer(const std::string& name, const Memlet& target) {
  Memlet& element = slots_.at(name).elements.front();
  private_arrays_.push_back(element.data);
  element = target;
}

bool Instance::IsWritten(const Variable& variable) const {
  return variable.assigned || written_indirectly_.contains(variable.name);
}

std::string Instance::Qualify(absl::string_view name) const {
  return absl::StrCat(mechanism_.name, ".", name);
}

DataId Instance::AddData(Data data) {
  data.owner = mechanism_.name;
  return compartment_.graph().AddData(std::move(data));
}

Memlet Instance::AddArray(Data data) {
  data.owner = mechanism_.name;
  return sites_.AddArray(compartment_.graph(), std::move(data));
}

Block Instance::MapOverSites(absl::string_view name,
                             absl::FunctionRef<void(MapBuilder&)> emit) {
  MapBuilder builder(compartment_.graph(), mechanism_.name);
  builder.set_location(module().program.interface.name.location);
  emit(builder);
  return std::move(builder).Finish(sites_.range(), name);
}

Memlet Instance::Auxiliary(const std::string& name, double default_value) {
  const auto [entry, is_new] = auxiliaries_.try_emplace(name);
  if (is_new) {
    entry->second =
        AddArray({.name = Qualify(name), .default_value = default_value});
  }
  return entry->second;
}

Memlet Instance::RateOf(const Memlet& state) {
  const auto [entry, is_new] = rates_.try_emplace(state.data);
  if (is_new) {
    entry->second = AddArray(
        {.name = compartment_.NameOf(state) + ".rate", .default_value = 0});
    private_arrays_.push_back(entry->second.data);
  }
  return entry->second;
}

std::optional<Memlet> Instance::FindRateOf(const Memlet& state) const {
  const auto found = rates_.find(state.data);
  return found == rates_.end() ? std::nullopt : std::optional(found->second);
}

bool Instance::IsRate(DataId data) const {
  return absl::c_any_of(
      rates_, [&](const auto& rate) { return rate.second.data == data; });
}

void Instance::Fail(MapBuilder& builder, absl::string_view message) {
  const Memlet flag = Auxiliary("failure.line");
  builder.Set(flag, builder.Real(builder.location().line));
  // The flag holds only a line, so the failures of one line share a message.
  std::vector<FailureSite>& sites = compartment_.model().failure_sites;
  const std::string name = compartment_.NameOf(flag);
  const auto known = absl::c_find_if(sites, [&](const FailureSite& site) {
    return site.flag == name &&
           site.diagnostic.location.line == builder.location().line;
  });
  if (known == sites.end()) {
    sites.push_back(
        {name, module().Diagnose(
                   Severity::kError, builder.location(),
                   absl::StrCat("in '", mechanism_.name, "', ", message))});
  } else if (!absl::StrContains(known->diagnostic.message, message)) {
    absl::StrAppend(&known->diagnostic.message, "; or ", message);
  }
}

Term Instance::HasFailed(const MapBuilder& builder) {
  return Unequal(builder.Load(Auxiliary("failure.line")), 0);
}

std::optional<Memlet> Instance::failure_flag() const {
  const auto flag = auxiliaries_.find("failure.line");
  return flag == auxiliaries_.end() ? std::nullopt
                                    : std::optional(flag->second);
}

void Instance::Print(MapBuilder& builder, const nmodl::Expression& call,
                     absl::Span<const std::optional<Term>> values) {
  const bool is_new =
      print_sites_.try_emplace(&call, print_sites_.size()).second;
  const auto store = [&](absl::string_view name, Term value) {
    const Memlet array =
        Auxiliary(absl::StrCat("printf.", print_sites_.at(&call), ".", name));
    if (is_new) private_arrays_.push_back(array.data);
    builder.Set(array, value);
    return compartment_.NameOf(array);
  };
  PrintSite site{mechanism_.name, call.location, call.operands[0].name,
                 store("called", builder.Real(1))};
  for (size_t k = 0; k < values.size(); ++k) {
    site.values.push_back(values[k] ? store(absl::StrCat(k), *values[k]) : "");
  }
  if (is_new) compartment_.model().print_sites.push_back(std::move(site));
}

EventPort& Instance::event_port() {
  std::vector<EventPort>& ports = compartment_.model().event_ports;
  if (!event_port_) {
    event_port_ = ports.size();
    ports.push_back({mechanism_.name, mechanism_.semantics});
  }
  return ports[*event_port_];
}

}  // namespace mechfuse::lowering
