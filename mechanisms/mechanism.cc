#include "mechfuse/mechanisms/mechanism.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/lowering/work_bound.h"
#include "mechfuse/mechanisms/nmodl/reader.h"
#include "mechfuse/mechanisms/saved_sources.h"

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

void ChooseSemantics(const LoadOptions& options, Mechanism& mechanism) {
  const auto& [by_neuron, by_arbor] = mechanism.module->dialects;
  mechanism.semantics = options.semantics.value_or(options.preferred);
  if (options.semantics) {
    mechanism.semantics_reason = "it was asked for";
  } else if (!by_neuron && !by_arbor) {
    mechanism.semantics_reason = "both simulators accept the file";
  } else if (by_neuron && by_arbor) {
    // Such a file was written for an older NEURON, unless it needs Arbor.
    const nmodl::MechanismKind kind = mechanism.module->program.interface.kind;
    const bool needs_arbor =
        kind == nmodl::MechanismKind::kJunctionProcess ||
        kind == nmodl::MechanismKind::kVoltageProcess ||
        mechanism.module->FindBlock(nmodl::BlockKind::kPostEvent) != nullptr;
    mechanism.semantics = needs_arbor ? Semantics::kArbor : Semantics::kNeuron;
    mechanism.semantics_reason = "neither simulator accepts the file as it is";
  } else {
    const Diagnostic& refusal = by_arbor ? *by_arbor : *by_neuron;
    mechanism.semantics = by_arbor ? Semantics::kNeuron : Semantics::kArbor;
    mechanism.semantics_reason =
        absl::StrCat("only ", by_arbor ? "NEURON" : "Arbor",
                     " accepts the file: ", refusal.message, " (line ",
                     refusal.location.line, ")");
  }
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
          {variable.name, lowering::DefaultValue(variable, mechanism.semantics),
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

absl::StatusOr<std::vector<fs::path>> ModFilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code ignored;
    // As in a shell's *.mod, hidden files stay out.
    if (absl::EqualsIgnoreCase(path.extension().string(), ".mod") &&
        !absl::StartsWith(path.filename().string(), ".") &&
        !entry->is_directory(ignored)) {
      files.push_back(path);
    }
  }
  if (error || files.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        folder.string(), ": error: ",
        error ? error.message() : "this folder has no .mod files"));
  }
  std::sort(files.begin(), files.end());
  return files;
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

absl::StatusOr<std::vector<fs::path>> FindModFiles(
    absl::Span<const fs::path> paths) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), ": error: ", error.message()));
    }
    std::vector<fs::path> found = {path};
    if (fs::is_directory(status)) {
      MF_ASSIGN_OR_RETURN(found, ModFilesIn(path));
    }
    for (const fs::path& file : found) {
      const fs::path real = fs::canonical(file, error);
      if (seen.insert(error ? file : real).second) files.push_back(file);
    }
  }
  return files;
}

absl::StatusOr<std::vector<Mechanism>> LoadMechanisms(
    absl::Span<const fs::path> paths, const LoadOptions& options) {
  MF_ASSIGN_OR_RETURN(const std::vector<fs::path> files, FindModFiles(paths));
  std::vector<Mechanism> mechanisms;
  std::vector<std::string> errors;
  std::map<std::string, std::string> files_by_name;
  for (const fs::path& file : files) {
    Module module = nmodl::ReadFile(file);
    if (module.program.interface.name.text == "nothing") continue;
    CheckResult result = Check(std::move(module), options);
    AddErrors(result, errors);
    if (!result.ok()) continue;
    const Mechanism& mechanism =
        mechanisms.emplace_back(*std::move(result.mechanism));
    const auto [first, is_new] =
        files_by_name.emplace(mechanism.name, mechanism.file);
    if (is_new) continue;
    errors.push_back(ToString(mechanism.module->Diagnose(
        Severity::kError, mechanism.module->program.interface.name.location,
        absl::StrCat("'", mechanism.name, "' is already defined by ",
                     first->second),
        "rename one of the two, or load only one")));
  }
  if (errors.empty() && mechanisms.empty() && !files.empty()) {
    errors.push_back(absl::StrCat(
        files.front().string(),
        ": error: a file with SUFFIX nothing defines no mechanism"));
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
