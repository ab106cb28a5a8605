#include "mechfuse/mechanisms/arbor/syntax_queries.h"

#include <algorithm>
#include <variant>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"

namespace mechfuse::arbor {
namespace {

using lowering::Diagnostics;
using nmodl::BlockKind;
using nmodl::Expression;
using nmodl::ExpressionKind;
using nmodl::Statement;
using nmodl::Variable;

void RefuseCall(const nmodl::Module& module, const Expression& call,
                Diagnostics& diagnostics) {
  if (const nmodl::Block* callee = module.FindBlock(call.name)) {
    if (callee->kind != BlockKind::kFunctionTable) return;
    diagnostics.Refuse(call.location,
                       "Arbor has no way to give a FUNCTION_TABLE its values",
                       "write it as a FUNCTION");
  } else if (call.name.starts_with("net_")) {
    diagnostics.Refuse(
        call.location,
        absl::StrCat("Arbor's mechanisms cannot post events, as ", call.name,
                     " does"),
        "keep the time left in a STATE, or send the event from the recipe");
  } else if (const nmodl::Builtin* builtin = nmodl::FindBuiltin(call.name);
             builtin && builtin->kind == nmodl::BuiltinKind::kRandom) {
    diagnostics.Refuse(call.location,
                       absl::StrCat("Arbor has no generator for ", call.name),
                       "use WHITE_NOISE and METHOD stochastic");
  }
}

void RefuseConnectionState(const Mechanism& mechanism,
                           const nmodl::Block& block,
                           Diagnostics& diagnostics) {
  constexpr absl::string_view kHint =
      "keep it in an ASSIGNED variable, and give each connection its own "
      "synapse";
  for (size_t k = 1; k < block.arguments.size(); ++k) {
    if (!FindUse(block.body, block.arguments[k].text)) continue;
    diagnostics.Refuse(
        block.arguments[k].location,
        absl::StrCat("Arbor's connections hold only a weight, and "
                     "have no place for '",
                     block.arguments[k].text, "'"),
        kHint);
  }
  if (mechanism.semantics == Semantics::kArbor) return;
  nmodl::ForEachStatement(block.body, [&](const Statement& statement) {
    const auto* initial =
        std::get_if<nmodl::ConnectionInitial>(&statement.node);
    if (initial != nullptr && !initial->body.empty()) {
      diagnostics.Refuse(statement.location,
                         "Arbor does not initialise connections",
                         "move this to the mechanism's own INITIAL");
    }
    const auto* assignment = std::get_if<nmodl::Assignment>(&statement.node);
    if (assignment == nullptr) return;
    const std::string& target = assignment->target.name;
    if (target == "v") {
      diagnostics.Refuse(statement.location, "in Arbor an event cannot set v",
                         "inject a current, or use a VOLTAGE_PROCESS");
    } else if (!block.arguments.empty() && target == block.arguments[0].text) {
      diagnostics.Refuse(statement.location,
                         "Arbor's connections cannot keep a changed weight",
                         kHint);
    }
  });
}

void RefuseVariable(const Mechanism& mechanism, const Variable& variable,
                    Diagnostics& diagnostics) {
  if (variable.kind == nmodl::VariableKind::kPointer && variable.used) {
    diagnostics.Refuse(variable.location,
                       absl::StrCat("Arbor has no way to bind the POINTER '",
                                    variable.name, "'"),
                       "pass the value as an ion's concentration, or use a "
                       "JUNCTION_PROCESS for another cell's voltage");
  }
  if (!variable.ion || !variable.ion->written ||
      mechanism.semantics == Semantics::kArbor) {
    return;
  }
  if (variable.ion->quantity == nmodl::IonQuantity::kReversal) {
    diagnostics.Refuse(
        variable.location,
        absl::StrCat("in Arbor only an ion's reversal potential "
                     "method can write '",
                     variable.name, "'"),
        "compute it in a file of its own that modcc accepts, and "
        "name that as the ion's method");
  } else if (variable.ion->quantity != nmodl::IonQuantity::kCurrent &&
             mechanism.kind != MechanismKind::kDensity) {
    diagnostics.Refuse(variable.location,
                       absl::StrCat("in Arbor a point process can add to '",
                                    variable.name, "' but not set it"),
                       "write the ion's current instead");
  }
}

// How an expression depends on the states.
enum class Degree { kNone, kProportional, kOther };

class LinearityCheck {
 public:
  explicit LinearityCheck(const nmodl::Module& module) : module_(module) {}

  bool Holds() const {
    if (std::none_of(
            module_.variables.begin(), module_.variables.end(),
            [&](const Variable& variable) { return IsState(variable.name); })) {
      return true;
    }
    return Allows(module_.FindBlock(BlockKind::kBreakpoint), false) &&
           Allows(module_.FindBlock(BlockKind::kNetReceive), true);
  }

 private:
  bool IsState(const std::string& name) const {
    const Variable* variable = module_.FindVariable(name);
    return variable != nullptr && variable->kind == nmodl::VariableKind::kState;
  }

  bool Allows(const nmodl::Block* block, bool on_event) const {
    return block == nullptr ||
           std::all_of(block->body.begin(), block->body.end(),
                       [&](const Statement& statement) {
                         return Allows(statement, on_event);
                       });
  }

  // Like modcc, it does not look into branches.
  bool Allows(const Statement& statement, bool on_event) const {
    if (const auto* solve = std::get_if<nmodl::Solve>(&statement.node)) {
      const nmodl::Block* block = module_.FindBlock(solve->block.text);
      return block->kind != BlockKind::kKinetic &&
             block->kind != BlockKind::kLinear && Allows(block, on_event);
    }
    if (const auto* call = std::get_if<nmodl::CallStatement>(&statement.node)) {
      return on_event &&
             std::all_of(call->call.operands.begin(), call->call.operands.end(),
                         [&](const Expression& x) {
                           return DegreeOf(x) == Degree::kNone;
                         }) &&
             Allows(module_.FindBlock(call->call.name), on_event);
    }
    const auto* set = std::get_if<nmodl::Assignment>(&statement.node);
    if (set == nullptr) return true;
    if (!on_event) return DegreeOf(set->value) == Degree::kProportional;
    return IsState(set->target.name) ? AddsTo(set->value, set->target.name)
                                     : DegreeOf(set->value) == Degree::kNone;
  }

  // Whether `sum` is the state plus what no state affects.
  bool AddsTo(const Expression& sum, const std::string& state) const {
    if (sum.kind == ExpressionKind::kVariable) return sum.name == state;
    const auto adds = [&](int side) {
      return AddsTo(sum.operands[side], state) &&
             DegreeOf(sum.operands[1 - side]) == Degree::kNone;
    };
    return (sum.kind == ExpressionKind::kAdd && (adds(0) || adds(1))) ||
           (sum.kind == ExpressionKind::kSubtract && adds(0));
  }

  Degree DegreeOf(const Expression& expression) const {
    if (expression.kind == ExpressionKind::kVariable) {
      return IsState(expression.name) ? Degree::kProportional : Degree::kNone;
    }
    if (expression.kind == ExpressionKind::kCall &&
        module_.FindBlock(expression.name) != nullptr) {
      return Degree::kOther;
    }
    int proportional = 0;
    Degree last = Degree::kNone;
    for (const Expression& operand : expression.operands) {
      last = DegreeOf(operand);
      if (last == Degree::kOther) return last;
      proportional += last == Degree::kProportional;
    }
    if (proportional == 0) return Degree::kNone;
    bool stays = false;
    switch (expression.kind) {
      case ExpressionKind::kNegate:
      case ExpressionKind::kMultiply:
        stays = proportional == 1;
        break;
      case ExpressionKind::kAdd:
      case ExpressionKind::kSubtract:
        stays = proportional == 2;
        break;
      default:
        stays =
            expression.kind == ExpressionKind::kDivide && last == Degree::kNone;
    }
    return stays ? Degree::kProportional : Degree::kOther;
  }

  const nmodl::Module& module_;
};

}  // namespace

std::optional<SourceLocation> FindUse(const nmodl::Body& body,
                                      const std::string& name) {
  std::optional<SourceLocation> found;
  nmodl::ForEachSubexpression(body, [&](const Expression& part) {
    if (!found && part.kind == ExpressionKind::kVariable && part.name == name) {
      found = part.location;
    }
  });
  return found;
}

void RefuseInexpressible(const Mechanism& mechanism, Diagnostics& diagnostics) {
  const nmodl::Module& module = *mechanism.module;
  for (const Variable& variable : module.variables) {
    RefuseVariable(mechanism, variable, diagnostics);
  }
  for (const nmodl::Block& block : module.program.blocks) {
    nmodl::ForEachSubexpression(block.body, [&](const Expression& call) {
      if (call.kind == ExpressionKind::kCall) {
        RefuseCall(module, call, diagnostics);
      }
    });
    if (block.kind == BlockKind::kNetReceive) {
      RefuseConnectionState(mechanism, block, diagnostics);
    }
  }
}

bool IsLinear(const Mechanism& mechanism) {
  return mechanism.semantics == Semantics::kArbor &&
         LinearityCheck(*mechanism.module).Holds();
}

}  // namespace mechfuse::arbor
