#include "mechfuse/mechanisms/merge/eligibility.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/lowering/mod_files.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"

namespace mechfuse::merge {
namespace {

using nmodl::BlockKind;
using nmodl::IonQuantity;
using nmodl::VariableKind;

class Judge {
 public:
  Judge(const Mechanism& member, Semantics simulator,
        std::vector<Diagnostic>& verdicts)
      : member_(member),
        module_(*member.module),
        simulator_(simulator),
        verdicts_(verdicts) {}

  void Run() {
    if (member_.kind != MechanismKind::kDensity) {
      Refuse(module_.program.interface.name.location,
             absl::StrCat("it is not a density mechanism (its kind is '",
                          Name(member_.kind), "')"));
      return;
    }
    if (is_foreign()) {
      Warn(module_.program.interface.name.location,
           absl::StrCat("'", member_.name, "' keeps the semantics '",
                        Name(member_.semantics), "' in the merged file (",
                        member_.semantics_reason, ")"));
      verdicts_.insert(verdicts_.end(), member_.warnings.begin(),
                       member_.warnings.end());
    }
    for (const nmodl::Variable& variable : module_.variables) Check(variable);
    for (const nmodl::Block& block : module_.program.blocks) Check(block);
  }

 private:
  bool for_arbor() const { return simulator_ == Semantics::kArbor; }
  bool is_foreign() const { return member_.semantics != simulator_; }

  void Refuse(const SourceLocation& location, absl::string_view reason,
              absl::string_view hint = "") {
    verdicts_.push_back(Refusal(member_, location, reason, hint));
  }

  void Warn(const SourceLocation& location, absl::string_view message) {
    verdicts_.push_back(
        module_.Diagnose(Severity::kWarning, location, message));
  }

  std::string OtherSemantics() const {
    return absl::StrCat("load it with the semantics '", Name(simulator_),
                        "', or leave it out");
  }

  void Check(const nmodl::Variable& variable) {
    const auto refuse = [&](absl::string_view reason,
                            absl::string_view hint = "") {
      Refuse(variable.location, absl::StrCat("'", variable.name, "' ", reason),
             hint);
    };
    const bool is_parameter = variable.kind == VariableKind::kParameter;
    if (variable.kind == VariableKind::kPointer) {
      refuse("is a POINTER, which may lead to any variable of the set");
    } else if (variable.kind == VariableKind::kWhiteNoise) {
      refuse("is noise, whose sequence depends on the mechanisms' names");
    } else if (variable.current == nmodl::CurrentRole::kElectrode) {
      refuse(
          "is an ELECTRODE_CURRENT, and a merged file has membrane currents");
    } else if (is_parameter && variable.assigned && for_arbor()) {
      refuse("is a PARAMETER that is assigned to, which modcc does not allow",
             "declare it in ASSIGNED");
    } else if (is_parameter &&
               std::isnan(lowering::DefaultValue(variable, member_))) {
      refuse("is a PARAMETER with no default", "give it one");
    } else if (is_parameter && !for_arbor() &&
               lowering::DefaultValue(variable, member_.semantics) !=
                   lowering::DefaultValue(variable, simulator_)) {
      refuse("has a default that NEURON would round to 6 digits",
             "make it a CONSTANT, or " + OtherSemantics());
    }
    if (!variable.ion) return;
    const nmodl::IonRole& role = *variable.ion;
    if (role.quantity == IonQuantity::kDiffusive) {
      refuse("is diffusive, so its value depends on the order of mechanisms");
    } else if (!role.written || role.quantity == IonQuantity::kCurrent) {
      return;
    } else if (is_foreign()) {
      refuse("is written, which means one thing in NEURON and another in Arbor",
             OtherSemantics());
    } else if (for_arbor() && (variable.kind != VariableKind::kState ||
                               !lowering::IsConcentration(role.quantity))) {
      refuse(
          "is written but is no STATE concentration, so who sees it in Arbor "
          "depends on the order of mechanisms");
    }
  }

  void Check(const nmodl::Block& block) {
    const auto refuse = [&](absl::string_view reason) {
      Refuse(block.location, absl::StrCat(nmodl::Keyword(block.kind), reason));
    };
    if (block.kind == BlockKind::kFunctionTable) {
      refuse(" takes its values from calls that name the old mechanism");
    } else if (block.kind == BlockKind::kNetReceive ||
               block.kind == BlockKind::kPostEvent) {
      refuse(" belongs to a point process");
    } else if (IsBeforeOrAfter(block.kind)) {
      refuse(for_arbor() ? " does not exist in Arbor"
                         : " makes NEURON add the ion currents of the whole "
                           "merged mechanism once more");
    }
    nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
      if (for_arbor() && std::holds_alternative<nmodl::Table>(statement.node)) {
        Refuse(statement.location, "modcc cannot express a TABLE",
               "delete the TABLE statement, to have the exact function");
      }
      nmodl::ForEachSubexpression(
          statement, [&](const nmodl::Expression& part) { Check(part); });
    });
  }

  void Check(const nmodl::Expression& call) {
    if (call.kind != nmodl::ExpressionKind::kCall ||
        module_.FindBlock(call.name) != nullptr) {
      return;
    }
    const nmodl::Builtin* builtin = nmodl::FindBuiltin(call.name);
    if (builtin == nullptr) return;
    if (builtin->kind == nmodl::BuiltinKind::kRandom) {
      Refuse(call.location,
             absl::StrCat("'", call.name,
                          "' uses one random sequence, which a merged file "
                          "would draw from in another order"));
    } else if (absl::StartsWith(call.name, "net_")) {
      Refuse(call.location,
             absl::StrCat("'", call.name, "' belongs to a point process"));
    } else if (call.name == "printf") {
      Warn(call.location, "the merged file leaves this printf out");
    }
  }

  const Mechanism& member_;
  const nmodl::Module& module_;
  const Semantics simulator_;
  std::vector<Diagnostic>& verdicts_;
};

bool WritesMoreThanCurrents(const Mechanism& member) {
  const std::vector<nmodl::Variable>& variables = member.module->variables;
  return std::any_of(variables.begin(), variables.end(),
                     [](const nmodl::Variable& variable) {
                       return variable.ion && variable.ion->written &&
                              variable.ion->quantity != IonQuantity::kCurrent;
                     });
}

// Most users let nrnivmodl sort a folder, whatever order they name it in here.
void WarnOfUnsortedWriters(absl::Span<const Mechanism> members,
                           std::vector<Diagnostic>& verdicts) {
  const Mechanism* last = nullptr;
  for (const Mechanism& member : members) {
    if (!WritesMoreThanCurrents(member)) continue;
    if (last != nullptr && SortsBefore(member.file, last->file)) {
      verdicts.push_back(member.module->Diagnose(
          Severity::kWarning, member.module->program.interface.name.location,
          absl::StrCat("'", member.name, "' counts as loaded after '",
                       last->name,
                       "', though in one folder it would be before; "
                       "both write to ions, so the order may matter"),
          "name the files in the order in which NEURON loads them"));
    }
    last = &member;
  }
}

// NEURON derives a reversal potential wherever a concentration is used, and
// Arbor only where the model names a method.
void RefuseDerivedPotentials(absl::Span<const Mechanism> members,
                             std::vector<Diagnostic>& verdicts) {
  std::set<std::string> with_concentration;
  for (const Mechanism& member : members) {
    for (const nmodl::Variable& variable : member.module->variables) {
      if (variable.ion && lowering::IsConcentration(variable.ion->quantity)) {
        with_concentration.insert(variable.ion->ion);
      }
    }
  }
  for (const Mechanism& member : members) {
    if (member.semantics != Semantics::kNeuron) continue;
    for (const nmodl::Variable& variable : member.module->variables) {
      if (variable.ion && variable.ion->quantity == IonQuantity::kReversal &&
          with_concentration.contains(variable.ion->ion)) {
        verdicts.push_back(Refusal(
            member, variable.location,
            absl::StrCat(
                "NEURON derives '", variable.name,
                "' from the concentrations, which a file cannot ask of Arbor"),
            "use mf.arbor.catalogue; or name the ion's method in the model, "
            "and merge with the semantics 'arbor'"));
      }
    }
  }
}

}  // namespace

Diagnostic Refusal(const Mechanism& member, const SourceLocation& location,
                   absl::string_view reason, absl::string_view hint) {
  const nmodl::Module& module = *member.module;
  return module.Diagnose(
      Severity::kError,
      location.known() ? location : module.program.interface.name.location,
      absl::StrCat("cannot merge '", member.name, "': ", reason),
      hint.empty() ? "leave this file out, and use it beside the merged one"
                   : hint);
}

std::vector<Diagnostic> JudgeMembers(absl::Span<const Mechanism> members,
                                     Semantics simulator) {
  std::vector<Diagnostic> verdicts;
  for (const Mechanism& member : members) {
    Judge(member, simulator, verdicts).Run();
  }
  if (simulator == Semantics::kNeuron) {
    WarnOfUnsortedWriters(members, verdicts);
  } else {
    RefuseDerivedPotentials(members, verdicts);
  }
  return verdicts;
}

}  // namespace mechfuse::merge
