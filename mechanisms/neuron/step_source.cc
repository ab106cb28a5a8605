#include "mechfuse/mechanisms/neuron/step_source.h"

#include <filesystem>
#include <memory>
#include <set>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/semantics/slips.h"
#include "mechfuse/mechanisms/lowering/solvers/cnexp.h"
#include "mechfuse/mechanisms/lowering/solvers/variable_step.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/methods.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nrn {
namespace {

using nmodl::BlockKind;

template <typename Visit>
void ForEachSolve(const nmodl::Program& program, Visit visit) {
  for (const nmodl::Block& block : program.blocks) {
    nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
      if (const auto* solve = std::get_if<nmodl::Solve>(&statement.node)) {
        visit(*solve);
      }
    });
  }
}

// Whether some SOLVE of a block of these kinds calls a solver from NEURON's
// library. cnexp does not, unless it cannot take the equations.
bool CallsSolver(const nmodl::Program& program, std::set<BlockKind> kinds) {
  bool found = false;
  ForEachSolve(program, [&](const nmodl::Solve& solve) {
    for (const nmodl::Block& block : program.blocks) {
      found |= block.name.text == solve.block.text &&
               kinds.contains(block.kind) &&
               (MethodOf(solve) != nmodl::Method::kCnexp ||
                lowering::FindObstacleToCnexp(block) != nullptr);
    }
  });
  return found;
}

bool KeepsItsTurn(const nmodl::Module& module) {
  const auto is_sensitive = [](const nmodl::Variable& variable) {
    if (!variable.ion) {
      return HomeOf(variable) == Home::kPointer && variable.used;
    }
    return variable.ion->quantity == nmodl::IonQuantity::kCurrent
               ? variable.ion->read
               : variable.ion->written;
  };
  return absl::c_any_of(module.variables, is_sensitive) ||
         module.FindBlock(BlockKind::kFunctionTable) != nullptr;
}

// The first call of a built-in function for which `objection` has a reason.
absl::Status RefuseCalls(
    const nmodl::Module& module,
    absl::FunctionRef<absl::string_view(const nmodl::Builtin&)> objection) {
  absl::Status status;
  for (const nmodl::Block& block : module.program.blocks) {
    nmodl::ForEachSubexpression(block.body, [&](const nmodl::Expression& call) {
      if (call.kind != nmodl::ExpressionKind::kCall ||
          module.FindBlock(call.name) != nullptr) {
        return;
      }
      const nmodl::Builtin* builtin = nmodl::FindBuiltin(call.name);
      if (builtin != nullptr && !objection(*builtin).empty()) {
        status.Update(
            RefusalAt(call.location,
                      absl::StrCat("'", call.name, "' ", objection(*builtin))));
      }
    });
  }
  return status;
}

absl::string_view ObjectionToAnyStep(const nmodl::Builtin& builtin) {
  switch (builtin.kind) {
    case nmodl::BuiltinKind::kRandom:
      return "draws from NEURON's own sequence of random numbers";
    case nmodl::BuiltinKind::kEvent:
      return builtin.name == "at_time" ? "" : "acts on events in a step";
    default:
      return "";
  }
}

absl::Status RefuseVariableStep(const nmodl::Module& module) {
  absl::Status status = RefuseCalls(module, [](const nmodl::Builtin& builtin) {
    return builtin.name == "at_time" ? "sends an event to CVODE" : "";
  });
  if (const nmodl::Block* block = lowering::IntegratedBlock(module);
      block != nullptr && lowering::ReadsOwnCurrent(module) &&
      nmodl::Effects(module.program).Of(*block).reads.contains("v")) {
    status.Update(RefusalAt(
        block->location,
        "as the file reads a current that it writes, CVODE also runs this "
        "block before the currents, with an earlier v"));
  }
  ForEachSolve(module.program, [&](const nmodl::Solve& solve) {
    if (solve.method && absl::StartsWith(solve.method->text, "cvode_")) {
      status.Update(RefusalAt(solve.method->location,
                              "CVODE runs this block among the currents"));
    }
  });
  return status;
}

// In a file that is not thread-safe, any call of the block may fill its TABLE.
// The host must know when that happens, and its own check must not cause it.
absl::Status RefuseLazyTable(const StepSource& source,
                             const nmodl::Block& block) {
  if (!source.exposure.harmless_tables.contains(block.name.text)) {
    return RefusalAt(block.location,
                     "NEURON fills this TABLE in the middle of a step, as "
                     "finitialize is not sure to call it");
  }
  for (const nmodl::Identifier& name : TableOf(block)->depends) {
    const nmodl::Variable* variable = source.module().FindVariable(name.text);
    if (variable != nullptr &&
        (variable->assigned || HomeOf(*variable) == Home::kColumn)) {
      return RefusalAt(name.location,
                       "NEURON may fill this TABLE again for each instance");
    }
  }
  return absl::OkStatus();
}

absl::Status RefuseUnseenDepends(const nmodl::Module& module,
                                 const nmodl::Table& table) {
  for (const nmodl::Identifier& name : table.depends) {
    const nmodl::Variable* variable = module.FindVariable(name.text);
    if (variable == nullptr) continue;
    if (variable->ion || HomeOf(*variable) == Home::kPointer ||
        (variable->kind == nmodl::VariableKind::kFileLocal &&
         !module.is_thread_safe) ||
        nmodl::IsOneOf(name.text, "v diam area")) {
      return RefusalAt(
          name.location,
          absl::StrCat("when '", name.text,
                       "' makes NEURON fill this TABLE cannot be seen"));
    }
  }
  return absl::OkStatus();
}

// The kernels have the text's meaning of each name, and its value of a
// CONSTANT.
absl::Status RefuseChangedNames(const StepSource& source,
                                const nmodl::Unparsed& unparsed) {
  absl::Status status;
  for (const nmodl::Block& block : source.module().program.blocks) {
    nmodl::ForEachSubexpression(block.body, [&](const nmodl::Expression& use) {
      const nmodl::Variable* variable = source.module().FindVariable(use.name);
      const auto refuse = [&](absl::string_view why) {
        status.Update(
            RefusalAt(use.location, absl::StrCat("'", use.name, "' ", why)));
      };
      if (unparsed.macros.contains(use.name)) refuse("is a macro in VERBATIM");
      if (variable != nullptr &&
          variable->kind == nmodl::VariableKind::kConstant &&
          (source.exposure.assigned.contains(use.name) ||
           unparsed.words.contains(use.name))) {
        refuse("is a CONSTANT that the file may change; make it a PARAMETER");
      }
    });
  }
  return status;
}

// The routines of a file that is not thread-safe find their instance in C
// statics, which a BEFORE or AFTER block does not set.
absl::Status RefuseStrayInstance(const nmodl::Module& module,
                                 const nmodl::Block& block) {
  nmodl::Effects effects(module.program);
  for (const std::string& call : effects.Of(block).calls) {
    const nmodl::Block* callee = effects.Callee(call);
    if (callee == nullptr) continue;
    for (const nmodl::Variable& variable : module.variables) {
      const Home home = HomeOf(variable);
      if ((home == Home::kColumn || home == Home::kPointer) &&
          effects.Of(*callee).Names(variable.name)) {
        return RefusalAt(block.location,
                         absl::StrCat("called from here, '", call,
                                      "' sees another instance's '",
                                      variable.name, "'; add THREADSAFE"));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status RefuseAnyStep(const StepSource& source) {
  const nmodl::Module& module = source.module();
  const nmodl::Interface& interface = module.program.interface;
  if (!interface.electrode_currents.empty()) {
    return RefusalAt(interface.electrode_currents.front().location,
                     "an electrode's current also enters NEURON's "
                     "extracellular and membrane currents");
  }
  std::set<BlockKind> seen;
  for (const nmodl::Block& block : module.program.blocks) {
    if (IsBeforeOrAfter(block.kind) && !seen.insert(block.kind).second) {
      return RefusalAt(
          block.location,
          absl::StrCat("it has a second ", Keyword(block.kind), " block"));
    }
    if (IsBeforeOrAfter(block.kind) && !module.is_thread_safe) {
      MF_RETURN_IF_ERROR(RefuseStrayInstance(module, block));
    }
    if (TableOf(block) == nullptr) continue;
    MF_RETURN_IF_ERROR(RefuseUnseenDepends(module, *TableOf(block)));
    if (!module.is_thread_safe) {
      MF_RETURN_IF_ERROR(RefuseLazyTable(source, block));
    }
  }
  MF_RETURN_IF_ERROR(RefuseCalls(module, ObjectionToAnyStep));
  std::vector<Diagnostic> slips;
  lowering::CheckForSlips(source.mechanism, slips);
  return FirstError(slips);
}

}  // namespace

Home HomeOf(const nmodl::Variable& variable) {
  using Kind = nmodl::VariableKind;
  switch (variable.kind) {
    case Kind::kPointer:
      return Home::kPointer;
    case Kind::kConstant:
    case Kind::kBuiltin:
    case Kind::kWhiteNoise:
      return Home::kNone;
    default:
      return lowering::HasOneValue(variable) ? Home::kShared : Home::kColumn;
  }
}

StepSource::StepSource(const TypeInfo& type) : text(type.text) {
  const std::string file =
      type.file == nullptr
          ? absl::StrCat(type.name, ".mod")
          : std::filesystem::path(type.file).filename().string();
  nmodl::Step step = nmodl::ReadStep(text, file);
  refusal_ = FirstError(step.module.diagnostics);
  if (refusal_.ok()) exposure = FindExposure(step);
  step.module.is_thread_safe = type.is_thread_safe;
  mechanism = {
      .name = type.name,
      .file = file,
      .kind = type.is_point ? MechanismKind::kPoint : MechanismKind::kDensity,
      .semantics = Semantics::kNeuron,
      .module = std::make_shared<nmodl::Module>(std::move(step.module))};
  if (!refusal_.ok()) return;

  const nmodl::Program& program = module().program;
  for (const nmodl::IonUse& use : program.interface.ions) {
    mechanism.ions.push_back({use.ion.text});
  }
  has_tables = absl::c_any_of(program.blocks, [](const nmodl::Block& block) {
    return TableOf(block) != nullptr;
  });
  keeps_its_turn = KeepsItsTurn(module());
  has_equations = lowering::IntegratedBlock(module()) != nullptr;
  reads_own_current = has_equations && lowering::ReadsOwnCurrent(module());
  has_protect = step.has_protect;
  // The translator halves the step of all SOLVEs if any calls such a solver,
  // even one in INITIAL.
  heeds_second_order =
      lowering::HasSolves(module()) &&
      CallsSolver(step.whole, {BlockKind::kDerivative, BlockKind::kKinetic});
  iterates = CallsSolver(program, {BlockKind::kDerivative, BlockKind::kKinetic,
                                   BlockKind::kLinear, BlockKind::kNonlinear});
  leaves_last_instance = !type.is_thread_safe && exposure.wanted.contains("v");
  refusal_ = RefuseAnyStep(*this);
  refusal_.Update(RefuseChangedNames(*this, step.unparsed));
  variable_step_refusal_ = RefuseVariableStep(module());
}

absl::Status StepSource::Refusal(const Variant& variant) const {
  return refusal_.ok() && variant.is_variable_step ? variable_step_refusal_
                                                   : refusal_;
}

bool StepSource::Covers(const Variant& variant, Hook hook) const {
  if (hook == kDerivatives || hook == kCorrection) {
    return variant.is_variable_step;
  }
  return hook != kStates || !variant.is_variable_step || !has_equations;
}

absl::Status RefusalAt(const SourceLocation& location, absl::string_view why) {
  return absl::UnimplementedError(absl::StrCat(
      ToString(SourceLocation{location.file, location.line}), ": ", why));
}

absl::Status FirstError(const std::vector<Diagnostic>& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity == Severity::kError) {
      return RefusalAt(diagnostic.location, diagnostic.message);
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse::nrn
