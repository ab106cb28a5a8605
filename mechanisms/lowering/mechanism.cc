#include "mechfuse/mechanisms/mechanism.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/lowering/mod_files.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/lowering/saved_sources.h"
#include "mechfuse/mechanisms/lowering/semantics/slips.h"
#include "mechfuse/mechanisms/lowering/work_bounds.h"
#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;

using nmodl::IonQuantity;
using nmodl::Module;
using nmodl::Variable;
using nmodl::VariableKind;

bool IsIdentifier(absl::string_view name) {
  return IsValidName(name) && !absl::StrContains(name, ".");
}

// The simulator for which a file was written, and the text that shows it.
struct Origin {
  Semantics simulator;
  Diagnostic evidence;
  std::string reason;
};

// Nothing if the file may be either simulator's.
std::optional<Origin> OriginOf(const Module& module) {
  const auto& [by_neuron, by_arbor] = module.evidence;
  if (by_neuron && by_arbor) {
    // Such a file was written for an older NEURON, unless it needs Arbor.
    const nmodl::MechanismKind kind = module.program.interface.kind;
    const bool needs_arbor =
        kind == nmodl::MechanismKind::kJunctionProcess ||
        kind == nmodl::MechanismKind::kVoltageProcess ||
        module.FindBlock(nmodl::BlockKind::kPostEvent) != nullptr;
    return Origin{needs_arbor ? Semantics::kArbor : Semantics::kNeuron,
                  needs_arbor ? *by_neuron : *by_arbor,
                  "neither simulator accepts the file as it is"};
  }
  if (!by_neuron && !by_arbor) return std::nullopt;
  const Diagnostic& refusal = by_arbor ? *by_arbor : *by_neuron;
  return Origin{by_arbor ? Semantics::kNeuron : Semantics::kArbor, refusal,
                absl::StrCat("only ", by_arbor ? "NEURON" : "Arbor",
                             " accepts the file: ", refusal.message, " (line ",
                             refusal.location.line, ")")};
}

void ChooseSemantics(const LoadOptions& options, Mechanism& mechanism) {
  if (options.semantics) {
    mechanism.semantics = *options.semantics;
    mechanism.semantics_reason = "it was asked for";
  } else if (const std::optional<Origin> origin = OriginOf(*mechanism.module)) {
    mechanism.semantics = origin->simulator;
    mechanism.semantics_reason = origin->reason;
  } else {
    mechanism.semantics = options.preferred.value_or(Semantics::kNeuron);
    mechanism.semantics_reason =
        "both simulators accept what the file computes";
  }
}

// The origin of the first file that was written for Arbor, if there is one. No
// simulator can run it together with one that was written for NEURON.
absl::StatusOr<std::optional<Origin>> ArborsClaim(
    absl::Span<const Module> modules) {
  std::map<Semantics, Origin> first;
  for (const Module& module : modules) {
    if (!module.ok()) continue;
    if (const std::optional<Origin> origin = OriginOf(module)) {
      first.emplace(origin->simulator, *origin);
    }
  }
  if (!first.contains(Semantics::kArbor)) return std::optional<Origin>();
  const Origin& arbors = first.at(Semantics::kArbor);
  if (!first.contains(Semantics::kNeuron)) return std::optional(arbors);
  Diagnostic conflict = arbors.evidence;
  conflict.severity = Severity::kError;
  conflict.message = absl::StrCat(
      "neither simulator can run these files together: ", conflict.message);
  conflict.hint =
      "name the semantics for all files; or, to give each file its own "
      "simulator's, load the two kinds apart and join the results";
  return absl::InvalidArgumentError(
      absl::StrCat(ToString(conflict), "\n",
                   ToString(first.at(Semantics::kNeuron).evidence)));
}

MechanismKind KindOf(const Module& module, Semantics semantics) {
  switch (module.program.interface.kind) {
    case nmodl::MechanismKind::kPointProcess:
      return MechanismKind::kPoint;
    case nmodl::MechanismKind::kArtificialCell:
      return MechanismKind::kArtificialCell;
    case nmodl::MechanismKind::kJunctionProcess:
      return MechanismKind::kJunction;
    case nmodl::MechanismKind::kVoltageProcess:
      return MechanismKind::kVoltage;
    case nmodl::MechanismKind::kDensity:
      break;
  }
  const bool writes_reversal = std::any_of(
      module.variables.begin(), module.variables.end(), [](const Variable& v) {
        return v.ion && v.ion->written &&
               v.ion->quantity == IonQuantity::kReversal;
      });
  return writes_reversal && semantics == Semantics::kArbor
             ? MechanismKind::kReversalPotential
             : MechanismKind::kDensity;
}

std::vector<std::string> Texts(const std::vector<nmodl::Identifier>& names) {
  std::vector<std::string> texts;
  for (const nmodl::Identifier& name : names) texts.push_back(name.text);
  return texts;
}

Mechanism Describe(const std::shared_ptr<const Module>& module,
                   const LoadOptions& options) {
  Mechanism mechanism{.name = module->program.interface.name.text,
                      .file = module->file,
                      .module = module};
  ChooseSemantics(options, mechanism);
  mechanism.kind = KindOf(*module, mechanism.semantics);
  for (const Variable& variable : module->variables) {
    if (variable.kind == VariableKind::kParameter) {
      mechanism.parameters.push_back(
          {variable.name, lowering::DefaultValue(variable, mechanism),
           variable.unit, variable.visibility == nmodl::Visibility::kRange,
           variable.length});
    } else if (variable.kind == VariableKind::kState) {
      mechanism.states.push_back(
          {variable.name, variable.unit, variable.length});
    } else if (variable.kind == VariableKind::kPointer) {
      mechanism.pointers.push_back(variable.name);
    }
  }
  for (const nmodl::IonUse& use : module->program.interface.ions) {
    mechanism.ions.push_back(
        {use.ion.text, use.valence, Texts(use.reads), Texts(use.writes)});
  }
  return mechanism;
}

// Adds to `diagnostics`, and says whether the mechanism lowers.
bool TryLowering(Mechanism& mechanism, std::vector<Diagnostic>& diagnostics) {
  const auto refuse = [&](absl::string_view message, absl::string_view hint) {
    diagnostics.push_back(mechanism.module->Diagnose(
        Severity::kError, mechanism.module->program.interface.name.location,
        message, hint));
    return false;
  };
  if (!IsIdentifier(mechanism.name)) {
    return refuse("the file's name cannot serve as the mechanism's",
                  "give it a SUFFIX in the NEURON block");
  }
  const size_t before = diagnostics.size();
  const absl::StatusOr<lowering::Model> model =
      LowerAndTakeCensus(mechanism, diagnostics);
  if (!model.ok()) {
    return diagnostics.size() == before && refuse(model.status().message(), "");
  }
  if (!lowering::CheckForSlips(mechanism, diagnostics)) return false;
  const absl::Status valid = Validate(model->graph);
  return valid.ok() ||
         refuse("this mechanism lowers to a graph that is not valid",
                valid.message());
}

CheckResult Check(Module read, const LoadOptions& options) {
  const auto module = std::make_shared<const Module>(std::move(read));
  CheckResult result{module->file, module->diagnostics};
  if (!module->ok()) return result;
  Mechanism mechanism = Describe(module, options);
  const bool lowers = TryLowering(mechanism, result.diagnostics);
  std::stable_sort(result.diagnostics.begin(), result.diagnostics.end(),
                   [](const Diagnostic& a, const Diagnostic& b) {
                     return std::tie(a.location.file, a.location.line) <
                            std::tie(b.location.file, b.location.line);
                   });
  if (lowers) {
    mechanism.warnings = result.diagnostics;
    result.mechanism = std::move(mechanism);
  }
  return result;
}

void AddErrors(const CheckResult& result, std::vector<std::string>& errors) {
  for (const Diagnostic& diagnostic : result.diagnostics) {
    if (diagnostic.severity == Severity::kError) {
      errors.push_back(ToString(diagnostic));
    }
  }
}

}  // namespace

absl::string_view Name(Semantics semantics) {
  return semantics == Semantics::kNeuron ? "neuron" : "arbor";
}

absl::StatusOr<std::optional<Semantics>> SemanticsNamed(
    absl::string_view name) {
  if (name == "auto") return std::optional<Semantics>();
  for (const Semantics semantics : {Semantics::kNeuron, Semantics::kArbor}) {
    if (Name(semantics) == name) return std::optional(semantics);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown semantics '", name, "'; use 'auto', 'neuron' or 'arbor'"));
}

absl::string_view Name(MechanismKind kind) {
  constexpr absl::string_view kNames[] = {
      "density",  "point",   "artificial cell",
      "junction", "voltage", "reversal potential"};
  return kNames[static_cast<size_t>(kind)];
}

absl::StatusOr<Mechanism> Derive(
    const Mechanism& parent, absl::string_view name,
    const std::map<std::string, std::string>& ions) {
  const auto refuse = [&](absl::string_view what, absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot derive from '", parent.name, "': '", what, "' ", why));
  };
  if (!IsIdentifier(name)) return refuse(name, "is not a valid name");
  Mechanism derived = parent;
  derived.name = std::string(name);
  for (const auto& [from, to] : ions) {
    if (!IsIdentifier(to)) return refuse(to, "is not a valid name");
    bool found = false;
    for (size_t k = 0; k < parent.ions.size(); ++k) {
      if (parent.ions[k].name != from) continue;
      derived.ions[k].name = to;
      found = true;
    }
    if (!found) return refuse(from, "is not one of its ions");
  }
  return derived;
}

CheckResult CheckFile(const fs::path& path, const LoadOptions& options) {
  return Check(nmodl::ReadFile(path), options);
}

CheckResult CheckText(absl::string_view text, absl::string_view file,
                      const LoadOptions& options) {
  return Check(nmodl::ReadText(text, file), options);
}

CheckResult CheckSources(const std::string& file,
                         const std::map<std::string, std::string>& sources,
                         const LoadOptions& options) {
  return Check(nmodl::ReadSources(file, sources), options);
}

absl::StatusOr<std::vector<Mechanism>> LoadMechanisms(
    absl::Span<const fs::path> paths, const LoadOptions& options,
    std::vector<Diagnostic>* left_out) {
  MF_ASSIGN_OR_RETURN(std::vector<Module> modules,
                      ReadMembraneFiles(paths, options.exclude, left_out));
  std::vector<Mechanism> mechanisms;
  LoadOptions for_each{options.semantics, options.preferred};
  std::optional<Origin> claim;
  if (!options.semantics && !options.preferred) {
    MF_ASSIGN_OR_RETURN(claim, ArborsClaim(modules));
    if (claim) for_each.preferred = Semantics::kArbor;
  }

  std::vector<std::string> errors;
  std::map<std::string, std::string> files_by_name;
  for (Module& module : modules) {
    CheckResult result = Check(std::move(module), for_each);
    AddErrors(result, errors);
    if (!result.ok()) continue;
    Mechanism& mechanism =
        mechanisms.emplace_back(*std::move(result.mechanism));
    if (claim && !OriginOf(*mechanism.module)) {
      mechanism.semantics_reason =
          absl::StrCat("it was loaded with ", claim->evidence.location.file,
                       ", which was written for Arbor");
    }
    ClaimName(mechanism, files_by_name, errors);
  }
  if (!errors.empty() && !mechanisms.empty()) {
    errors.emplace_back(
        "note: to load the other files alone, name these in `exclude`");
  }
  if (!errors.empty()) {
    return absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
  }
  return mechanisms;
}

absl::StatusOr<Mechanism> ParseMechanism(absl::string_view text,
                                         absl::string_view file,
                                         const LoadOptions& options) {
  CheckResult result = CheckText(text, file, options);
  if (result.ok()) return *std::move(result.mechanism);
  std::vector<std::string> errors;
  AddErrors(result, errors);
  return absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
}

}  // namespace mechfuse
