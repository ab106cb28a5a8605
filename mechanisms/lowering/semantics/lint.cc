#include "mechfuse/mechanisms/lowering/semantics/lint.h"

#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"

namespace mechfuse::lowering {
namespace {

using nmodl::BlockKind;
using nmodl::Variable;
using nmodl::VariableKind;

void RefuseForeignFeatures(Instance& instance) {
  const nmodl::Module& module = instance.module();
  const MechanismKind kind = instance.mechanism().kind;
  const char* hint = "use Arbor's semantics for this file";
  if (!instance.is_arbor() &&
      (kind == MechanismKind::kJunction || kind == MechanismKind::kVoltage)) {
    instance.diagnostics().Halt(
        module.program.interface.name.location,
        absl::StrCat("NEURON has no ", Name(kind), " mechanisms"), hint);
  }
  for (const nmodl::Block& block : module.program.blocks) {
    if (block.kind == BlockKind::kPostEvent && !instance.is_arbor()) {
      instance.diagnostics().Refuse(block.location, "NEURON has no POST_EVENT",
                                    hint);
    }
    if (block.kind == BlockKind::kConstructor && !block.body.empty()) {
      instance.diagnostics().Refuse(block.location,
                                    "CONSTRUCTOR is not supported",
                                    "move its statements to INITIAL");
    }
  }
  for (const Variable* current : CurrentsOf(module)) {
    if (current->length || current->kind == VariableKind::kConstant ||
        current->kind == VariableKind::kBuiltin ||
        current->kind == VariableKind::kWhiteNoise) {
      instance.diagnostics().Halt(
          current->location,
          absl::StrCat("the current '", current->name,
                       "' must be a scalar variable of the mechanism's own"));
    }
  }
}

// Arbor calls these kinds at moments when the rest would be lost.
void RefuseExcessiveRoles(Instance& instance) {
  const MechanismKind kind = instance.mechanism().kind;
  const bool is_reversal = kind == MechanismKind::kReversalPotential;
  if (!is_reversal && kind != MechanismKind::kVoltage) return;
  for (const Variable& variable : instance.module().variables) {
    const bool writes_ion =
        variable.ion && variable.ion->written &&
        variable.ion->quantity != nmodl::IonQuantity::kReversal;
    if (writes_ion || variable.current != nmodl::CurrentRole::kNone ||
        (is_reversal && variable.kind == VariableKind::kState)) {
      instance.diagnostics().Refuse(
          variable.location,
          absl::StrCat("under Arbor's semantics a ", Name(kind),
                       " mechanism cannot also compute '", variable.name, "'"),
          "split the mechanism in two");
    }
  }
  if (is_reversal && HasSolves(instance.module())) {
    instance.diagnostics().Refuse(
        instance.module().FindBlock(BlockKind::kBreakpoint)->location,
        "Arbor never runs the SOLVE of a reversal potential mechanism");
  }
}

void WarnOfDefaults(Instance& instance) {
  for (const Variable& variable : instance.module().variables) {
    if (!variable.value || (variable.kind != VariableKind::kParameter &&
                            variable.kind != VariableKind::kState)) {
      continue;
    }
    const double taken = DefaultValue(variable, instance.mechanism().semantics);
    if (taken == *variable.value) continue;
    if (variable.is_per_thread) {
      instance.diagnostics().Warn(
          variable.location,
          absl::StrCat("NEURON loses this default, so '", variable.name,
                       "' starts at 0: it is assigned to, and is not RANGE"),
          "list it under RANGE");
      continue;
    }
    instance.diagnostics().Warn(
        variable.location,
        absl::StrFormat(
            "NEURON rounds this to 6 significant digits, so '%s' is %g",
            variable.name, taken),
        "to keep all digits, set it at run time or declare it as a CONSTANT");
  }
}

void CheckBreakpoint(Instance& instance) {
  const nmodl::Block* block =
      instance.module().FindBlock(BlockKind::kBreakpoint);
  if (block == nullptr) return;
  bool states_conductance = false;
  for (const nmodl::Statement& outer : block->body) {
    states_conductance |=
        std::holds_alternative<nmodl::Conductance>(outer.node);
    for (const nmodl::Body* body : nmodl::BodiesOf(outer)) {
      nmodl::ForEachStatement(*body, [&](const nmodl::Statement& inner) {
        if (!std::holds_alternative<nmodl::Solve>(inner.node)) return;
        if (instance.is_arbor()) {
          instance.diagnostics().Refuse(
              inner.location, "Arbor never runs a SOLVE that an IF encloses",
              "move it to the start of BREAKPOINT, or delete it");
        } else {
          instance.diagnostics().Warn(
              inner.location,
              "a SOLVE in BREAKPOINT runs once in every "
              "step, whatever statement encloses it");
        }
      });
    }
  }
  if (states_conductance && !instance.is_arbor()) return;
  for (const nmodl::Statement& statement : block->body) {
    const auto* local = std::get_if<nmodl::Local>(&statement.node);
    if (local == nullptr) continue;
    for (const Variable* current : CurrentsOf(instance.module())) {
      for (const auto& [name, length] : local->names) {
        if (name.text != current->name) continue;
        instance.diagnostics().Refuse(
            name.location,
            absl::StrCat("this LOCAL hides the current '", name.text, "'"),
            "remove it");
      }
    }
  }
}

}  // namespace

bool HasUnknownDerivative(const nmodl::Module& module,
                          const nmodl::Expression& expression) {
  if (IsRelation(expression.kind)) return true;
  if (expression.kind == nmodl::ExpressionKind::kCall) {
    // By then a call of the file's own function has become a LOCAL.
    if (module.FindBlock(expression.name) != nullptr) return false;
    for (const char* name : {"fabs", "exprelr", "safeinv", "min", "max"}) {
      if (expression.name == name) return true;
    }
  }
  return absl::c_any_of(expression.operands, [&](const auto& operand) {
    return HasUnknownDerivative(module, operand);
  });
}

void Lint(Instance& instance) {
  RefuseForeignFeatures(instance);
  RefuseExcessiveRoles(instance);
  WarnOfDefaults(instance);
  CheckBreakpoint(instance);
}

}  // namespace mechfuse::lowering
