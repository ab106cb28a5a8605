#include "mechfuse/mechanisms/arbor/description.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/arbor/abi_coupling.h"
#include "mechfuse/mechanisms/arbor/syntax_queries.h"

namespace mechfuse::arbor {
namespace {

using lowering::Instance;
using nmodl::IonQuantity;
using nmodl::Variable;
using nmodl::VariableKind;

abi::Kind KindOf(MechanismKind kind) {
  switch (kind) {
    case MechanismKind::kDensity:
      return abi::Kind::kDensity;
    case MechanismKind::kJunction:
      return abi::Kind::kJunction;
    case MechanismKind::kVoltage:
      return abi::Kind::kVoltage;
    case MechanismKind::kReversalPotential:
      return abi::Kind::kReversalPotential;
    default:
      return abi::Kind::kPoint;
  }
}

void DescribeIons(const Mechanism& mechanism, Description& description) {
  for (const IonInfo& ion : mechanism.ions) {
    description.ion_names.push_back(ion.name);
    description.ions.push_back(
        {.verify_valence = ion.valence.has_value(),
         .expected_valence = static_cast<int>(ion.valence.value_or(0))});
  }
  for (const Variable& variable : mechanism.module->variables) {
    if (!variable.ion) continue;
    abi::Ion& ion = description.ions[IonNumber(*mechanism.module, variable)];
    const auto& [name, quantity, read, written] = *variable.ion;
    if (quantity == IonQuantity::kInside) {
      ion.write_int_concentration = written;
      ion.read_int_concentration = read;
    } else if (quantity == IonQuantity::kOutside) {
      ion.write_ext_concentration = written;
      ion.read_ext_concentration = read;
    } else if (quantity == IonQuantity::kReversal) {
      ion.write_rev_potential = written;
      ion.read_rev_potential = true;
    }
    ion.use_diff_concentration |= quantity == IonQuantity::kDiffusive;
    ion.read_valence |= quantity == IonQuantity::kValence;
  }
  if (mechanism.semantics == Semantics::kArbor) return;
  // Arbor holds only the concentrations that are read, and the host may need
  // both for Nernst's equation.
  for (abi::Ion& ion : description.ions) {
    ion.read_int_concentration = ion.read_ext_concentration = true;
  }
}

// In NEURON, an ASSIGNED variable that the file only reads is set from outside.
bool IsSetting(const Instance& instance, const Variable& variable) {
  return variable.kind == VariableKind::kParameter ||
         (variable.kind == VariableKind::kAssigned && !instance.is_arbor() &&
          variable.used && !instance.IsWritten(variable) &&
          variable.current == nmodl::CurrentRole::kNone);
}

}  // namespace

bool IsWrittenGlobal(const Instance& instance, const Variable& variable) {
  return variable.kind == VariableKind::kParameter &&
         variable.visibility != nmodl::Visibility::kRange &&
         variable.current == nmodl::CurrentRole::kNone &&
         instance.IsWritten(variable);
}

int64_t IonNumber(const nmodl::Module& module, const Variable& variable) {
  const std::vector<nmodl::IonUse>& uses = module.program.interface.ions;
  return std::find_if(uses.begin(), uses.end(),
                      [&](const nmodl::IonUse& use) {
                        return use.ion.text == variable.ion->ion;
                      }) -
         uses.begin();
}

Description Describe(const Instance& instance, int member,
                     fusion::Ports& ports) {
  const Mechanism& mechanism = instance.mechanism();
  const nmodl::Module& module = instance.module();
  Graph& graph = instance.compartment().graph();
  Description description;
  description.name = mechanism.name;
  description.kind = KindOf(mechanism.kind);
  description.is_linear = IsLinear(mechanism);
  description.has_post_events =
      module.FindBlock(nmodl::BlockKind::kPostEvent) != nullptr;
  description.noises = NoisesOf(module);
  DescribeIons(mechanism, description);

  const auto add = [&](const Variable& variable) {
    const lowering::Slot* slot = instance.Find(variable.name);
    if (slot == nullptr || variable.kind == VariableKind::kBuiltin) return;
    for (size_t k = 0; k < slot->elements.size(); ++k) {
      const DataId id = slot->elements[k].data;
      Data& data = graph.data(id);
      // Arbor's users can probe any ASSIGNED variable.
      if (instance.is_arbor() && variable.kind == VariableKind::kAssigned &&
          variable.current == nmodl::CurrentRole::kNone) {
        data.storage = Storage::kArgument;
      }
      if (data.storage != Storage::kArgument) continue;
      // Arbor takes only UTF-8, which a unit need not be.
      Field field{variable.length ? absl::StrCat(variable.name, "[", k, "]")
                                  : variable.name,
                  absl::CHexEscape(variable.unit),
                  data.default_value.value_or(0)};
      // Padding keeps the default, and a checkpoint cannot hold a NaN.
      if (variable.kind != VariableKind::kParameter &&
          std::isnan(field.default_value)) {
        field.default_value = 0;
      }
      // In NEURON they only guide the panels.
      if (instance.is_arbor() && variable.bounds) {
        field.bounds = *variable.bounds;
      }
      const auto bind = [&](Source source, std::vector<Field>& fields) {
        ports.Bind(id, {source, member, std::ssize(fields)});
        fields.push_back(field);
      };
      if (data.shape.empty()) {
        bind(Source::kGlobal, description.globals);
      } else if (IsWrittenGlobal(instance, variable)) {
        description.globals.push_back(field);
        bind(Source::kState, description.state_vars);
      } else if (IsSetting(instance, variable)) {
        bind(Source::kParameter, description.parameters);
      } else {
        bind(Source::kState, description.state_vars);
      }
    }
  };
  for (const Variable& variable : module.variables) {
    if (variable.kind == VariableKind::kState) add(variable);
  }
  description.state_count = static_cast<int>(description.state_vars.size());
  description.modcc_state_count = description.state_count;
  for (const Variable& variable : module.variables) {
    if (variable.kind == VariableKind::kState) continue;
    add(variable);
    if (variable.declared_in == nmodl::Section::kAssigned) {
      description.modcc_state_count =
          static_cast<int>(description.state_vars.size());
    }
  }
  return description;
}

}  // namespace mechfuse::arbor
