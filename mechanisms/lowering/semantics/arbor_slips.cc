// modcc inlines a call by pasting names, and knows no scopes within a block.
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/semantics/lint.h"
#include "mechfuse/mechanisms/lowering/semantics/slips.h"
#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"
#include "mechfuse/mechanisms/nmodl/methods.h"

namespace mechfuse::lowering {
namespace {

class ArborSlips {
 public:
  using BoundNames = nmodl::BoundNames;
  using Expression = nmodl::Expression;
  using Kind = nmodl::ExpressionKind;
  using Statement = nmodl::Statement;

  ArborSlips(const nmodl::Module& module, Diagnostics& diagnostics)
      : module_(module), diagnostics_(diagnostics), effects_(module.program) {
    for (const nmodl::Variable& variable : module.variables) {
      variables_[variable.name] = &variable;
    }
  }

  void Find() {
    for (const nmodl::Block& block : module_.program.blocks) {
      if (!effects_.IsUsed(block)) continue;
      CheckNames(block);
      ForEachStatement(block, [&](const Statement& statement,
                                  const BoundNames& bound) {
        const auto& node = statement.node;
        if (const auto* assignment = std::get_if<nmodl::Assignment>(&node)) {
          CheckAssignment(block, *assignment, bound);
        } else if (const auto* solve = std::get_if<nmodl::Solve>(&node)) {
          CheckSolve(*solve);
        }
        ForEachSubexpression(
            statement, [&](const Expression& part) { CheckPart(part, bound); });
      });
    }
    CheckStatesAreSet();
  }

 private:
  const nmodl::Variable* VariableNamed(const std::string& name) const {
    const auto found = variables_.find(name);
    return found == variables_.end() ? nullptr : found->second;
  }

  // modcc pastes the block's LOCALs, without renaming them, into surrounding
  // code. Returns the variables that this code uses. It includes all blocks
  // that are solved together with this one.
  nmodl::Effects::Summary Neighbours(const nmodl::Block& block) {
    nmodl::Effects::Summary all = effects_.Of(block);
    for (const nmodl::Block& solver : module_.program.blocks) {
      if (block.kind == nmodl::BlockKind::kFunction ||
          block.kind == nmodl::BlockKind::kProcedure) {
        break;
      }
      if (solver.name.text.empty() &&
          effects_.Of(solver).calls.contains(block.name.text)) {
        ForEachStatement(
            solver, [&](const Statement& statement, const BoundNames& bound) {
              if (solver.kind == nmodl::BlockKind::kInitial ||
                  std::holds_alternative<nmodl::Solve>(statement.node)) {
                all.Add(effects_.Of(statement, bound));
              }
            });
      }
    }
    if (block.kind == nmodl::BlockKind::kBreakpoint) {
      all = {.reads = {"v"}};
      ForEachStatement(
          block, [&](const Statement& statement, const BoundNames& bound) {
            if (!std::holds_alternative<nmodl::Solve>(statement.node)) {
              all.Add(effects_.Of(statement, bound));
            }
          });
    }
    return all;
  }

  void CheckNames(const nmodl::Block& block) {
    const nmodl::Effects::Summary neighbours = Neighbours(block);
    const auto check = [&](const nmodl::Identifier& name) {
      const nmodl::Variable* hidden = VariableNamed(name.text);
      if (hidden != nullptr &&
          (hidden->kind == nmodl::VariableKind::kConstant ||
           neighbours.Names(name.text))) {
        RefuseName(name, "the file's own");
      }
    };
    for (const nmodl::Identifier& argument : block.arguments) check(argument);
    ForEachStatement(
        block, [&](const Statement& statement, const BoundNames& bound) {
          const auto* local = std::get_if<nmodl::Local>(&statement.node);
          if (local == nullptr) return;
          for (const auto& [name, length] : local->names) {
            check(name);
            if (bound.Has(name.text)) RefuseName(name, "the outer");
          }
        });
  }

  void RefuseName(const nmodl::Identifier& name, absl::string_view whose) {
    diagnostics_.Refuse(
        name.location,
        absl::StrCat("Arbor's compiler confuses this '", name.text, "' with ",
                     whose, " '", name.text, "'"),
        "give it another name");
  }

  void CheckAssignment(const nmodl::Block& block,
                       const nmodl::Assignment& assignment,
                       const BoundNames& bound) {
    const Expression& target = assignment.target;
    const std::string& name = target.name;
    if (bound.Has(name, BoundNames::Role::kArgument) &&
        !block.name.text.empty()) {
      diagnostics_.Refuse(
          target.location,
          absl::StrCat("Arbor's compiler does not assign to the "
                       "argument '",
                       name, "', but to the caller's variable of that name"),
          "assign to a LOCAL, and use that from here on");
    }
    if (bound.Has(name)) return;
    const nmodl::Variable& variable = *VariableNamed(name);
    if (variable.ion && !variable.ion->written &&
        variable.ion->quantity == nmodl::IonQuantity::kCurrent) {
      diagnostics_.Refuse(target.location,
                          absl::StrCat("'", name,
                                       "' is not listed under WRITE, yet Arbor "
                                       "adds it to the membrane's current"),
                          "list it under WRITE, or use a LOCAL");
    }
    // The callee's assignments to its result go straight to the target.
    const nmodl::Block* callee = CalleeOf(assignment.value);
    if (callee != nullptr && target.kind == Kind::kVariable &&
        effects_.Of(*callee).Names(name) &&
        !SetsResultLast(*callee, callee->body, name)) {
      diagnostics_.Refuse(
          target.location,
          absl::StrCat("Arbor's compiler sets '", name, "' while '",
                       callee->name.text, "' still uses it"),
          "assign the result to a LOCAL first");
    }
  }

  const nmodl::Block* CalleeOf(const Expression& expression) const {
    return expression.kind == Kind::kCall ? effects_.Callee(expression.name)
                                          : nullptr;
  }

  // Whether nothing that may use `variable` runs once the result is assigned.
  bool SetsResultLast(const nmodl::Block& function, const nmodl::Body& body,
                      const std::string& variable) {
    bool is_set = false;
    for (const Statement& statement : body) {
      if (is_set) return false;
      for (const nmodl::Body* nested : BodiesOf(statement)) {
        if (!SetsResultLast(function, *nested, variable)) return false;
        ForEachStatement(*nested, [&](const Statement& inner) {
          is_set |= ResultOf(function, inner) != nullptr;
        });
      }
      const Expression* result = ResultOf(function, statement);
      if (result == nullptr) continue;
      is_set = true;
      const nmodl::Block* callee = CalleeOf(*result);
      if (callee != nullptr && effects_.Of(*callee).Names(variable) &&
          !SetsResultLast(*callee, callee->body, variable)) {
        return false;
      }
    }
    return true;
  }

  static const Expression* ResultOf(const nmodl::Block& function,
                                    const Statement& statement) {
    const auto* assignment = std::get_if<nmodl::Assignment>(&statement.node);
    return assignment != nullptr &&
                   assignment->target.name == function.name.text
               ? &assignment->value
               : nullptr;
  }

  void CheckPart(const Expression& part, const BoundNames& bound) {
    if ((part.kind == Kind::kAnd || part.kind == Kind::kOr) &&
        !effects_.Of(part.operands[1], bound).writes.empty()) {
      diagnostics_.Refuse(
          part.location,
          "Arbor's compiler makes the call on the right even when "
          "the left decides, and that call sets a variable",
          "nest one IF in another");
    }
    const nmodl::Block* callee = CalleeOf(part);
    if (callee == nullptr) return;
    for (const Expression& operand : part.operands) {
      if (operand.kind == Kind::kVariable && !bound.Has(operand.name) &&
          effects_.Of(*callee).writes.contains(operand.name)) {
        diagnostics_.Refuse(
            operand.location,
            absl::StrCat("Arbor's compiler passes '", operand.name,
                         "' by name, so the argument changes when '", part.name,
                         "' assigns to that variable"),
            "pass a LOCAL that holds a copy");
      }
    }
  }

  void CheckSolve(const nmodl::Solve& solve) {
    if (MethodOf(solve) != nmodl::Method::kSparse) return;
    const nmodl::Body& body = effects_.Callee(solve.block.text)->body;
    for (const Statement& statement : body) {
      for (const nmodl::Body* nested : BodiesOf(statement)) {
        ForEachStatement(*nested, [&](const Statement& inner) {
          if (AsDifferentialEquation(inner) == nullptr) return;
          diagnostics_.Refuse(
              inner.location, "Arbor's sparse loses an equation under an IF",
              "set a factor under the IF, and use it in one equation");
        });
      }
      const auto* reaction = std::get_if<nmodl::Reaction>(&statement.node);
      if (reaction == nullptr && AsDifferentialEquation(statement) == nullptr) {
        continue;
      }
      if (absl::c_any_of(ExpressionsOf(statement), [&](const auto* part) {
            return HasUnknownDerivative(module_, *part);
          })) {
        diagnostics_.Refuse(
            statement.location,
            "Arbor's sparse cannot differentiate this, and drops those rows of "
            "the Jacobian",
            "move fabs, min, max, exprelr, safeinv and comparisons to a LOCAL");
      }
      if (reaction == nullptr) continue;
      CheckReactants(reaction->left);
      CheckReactants(reaction->right);
    }
  }

  void CheckReactants(const std::vector<nmodl::Reactant>& side) {
    for (const auto& [count, species] : side) {
      const nmodl::Variable* variable = VariableNamed(species.name);
      if (variable != nullptr &&
          (variable->kind == nmodl::VariableKind::kState ||
           (variable->ion &&
            variable->ion->quantity == nmodl::IonQuantity::kDiffusive))) {
        continue;
      }
      diagnostics_.Refuse(
          species.location,
          absl::StrCat("'", species.name,
                       "' is no STATE, yet Arbor's step lets the "
                       "reaction use it up"),
          "make it a factor of the rate");
    }
  }

  void CheckStatesAreSet() {
    const nmodl::Block* initial = module_.FindBlock(nmodl::BlockKind::kInitial);
    const nmodl::Block* steps =
        module_.FindBlock(nmodl::BlockKind::kBreakpoint);
    for (const nmodl::Variable& state : module_.variables) {
      if (state.kind != nmodl::VariableKind::kState ||
          state.current != nmodl::CurrentRole::kNone ||
          !effects_.Of(*steps).reads.contains(state.name) ||
          (initial != nullptr &&
           effects_.Of(*initial).writes.contains(state.name))) {
        continue;
      }
      diagnostics_.Refuse(state.location,
                          absl::StrCat("INITIAL does not set the STATE '",
                                       state.name, "', so in Arbor it is NaN"),
                          "give it a value in INITIAL");
    }
  }

  const nmodl::Module& module_;
  Diagnostics& diagnostics_;
  nmodl::Effects effects_;
  std::map<std::string, const nmodl::Variable*> variables_;
};

}  // namespace

void FindArborSlips(const nmodl::Module& module, Diagnostics& diagnostics) {
  ArborSlips(module, diagnostics).Find();
}

}  // namespace mechfuse::lowering
