#include "mechfuse/mechanisms/nmodl/thread_safety.h"

#include <string>
#include <variant>

#include "mechfuse/mechanisms/nmodl/builtins.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/methods.h"

namespace mechfuse::nmodl {
namespace {

// These solvers keep static data, whatever the file declares.
bool HasStaticSolver(const Solve& solve, BlockKind caller, BlockKind solved) {
  if (solved == BlockKind::kLinear || solved == BlockKind::kNonlinear) {
    return true;
  }
  if (caller != BlockKind::kBreakpoint || !solve.method) return false;
  return solved == BlockKind::kKinetic ? MethodOf(solve) != Method::kSparse
                                       : MethodOf(solve) == Method::kRunge;
}

bool IsUnsafeCall(const Expression& call, BlockKind caller, bool is_vouched) {
  if (call.name == "state_discontinuity") {
    return caller != BlockKind::kNetReceive;
  }
  const Builtin* builtin = FindBuiltin(call.name);
  return builtin != nullptr && builtin->kind == BuiltinKind::kRandom &&
         !is_vouched;
}

bool HasUnsafeStatement(const Program& program) {
  const Effects effects(program);
  bool found = false;
  for (const Block& block : program.blocks) {
    ForEachStatement(block.body, [&](const Statement& statement) {
      if (const auto* solve = std::get_if<Solve>(&statement.node)) {
        found |= HasStaticSolver(*solve, block.kind,
                                 effects.Callee(solve->block.text)->kind);
      }
      ForEachSubexpression(statement, [&](const Expression& part) {
        found |= part.kind == ExpressionKind::kCall &&
                 IsUnsafeCall(part, block.kind, program.interface.thread_safe);
      });
    });
  }
  return found;
}

}  // namespace

void JudgeThreadSafety(const ParseState& parsed, Module& module) {
  const auto is_unprotected = [&](const Variable& variable) {
    return variable.assigned && !variable.ion &&
           variable.current == CurrentRole::kNone &&
           variable.declared_in != Section::kConstant &&
           !parsed.protected_names.contains(variable.name);
  };
  bool is_safe =
      !parsed.has_unvouched_access && !HasUnsafeStatement(module.program);
  for (const Variable& variable : module.variables) {
    is_safe &= module.program.interface.thread_safe ||
               variable.visibility != Visibility::kGlobal ||
               !is_unprotected(variable);
  }
  module.is_thread_safe = is_safe;
  for (Variable& variable : module.variables) {
    variable.is_per_thread = is_safe && is_unprotected(variable) &&
                             variable.kind == VariableKind::kParameter &&
                             variable.visibility != Visibility::kRange;
  }
}

}  // namespace mechfuse::nmodl
