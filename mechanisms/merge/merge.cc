#include "mechfuse/mechanisms/merge/merge.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/merge/eligibility.h"
#include "mechfuse/mechanisms/merge/file_writer.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse {
namespace {

constexpr size_t kLongestSuffix = 64;

// NEURON's "nothing" means no mechanism, and modcc makes a C++ namespace of the
// name.
constexpr char kReservedSuffixes[] =
    "nothing exp_minus_one arb std alignas alignof and asm auto bool break "
    "case catch char class concept const continue default delete do double "
    "else enum explicit export extern false float for friend goto if inline "
    "int long mutable namespace new not operator or private protected public "
    "register requires return short signed sizeof static struct switch "
    "template this throw true try typedef typeid typename union unsigned using "
    "virtual void volatile while xor";

// Why the simulator's compiler, or mechfuse, would not take `text`.
std::optional<Diagnostic> FaultOf(absl::string_view text,
                                  const MergeOptions& options) {
  const CheckResult result =
      CheckText(text, options.name + ".mod", {.semantics = options.simulator});
  for (const Diagnostic& diagnostic : result.diagnostics) {
    if (diagnostic.severity == Severity::kError) return diagnostic;
  }
  const nmodl::Dialects& dialects = result.mechanism->module->dialects;
  return options.simulator == Semantics::kArbor ? dialects.arbor_refusal
                                                : dialects.neuron_refusal;
}

absl::Status CheckName(absl::Span<const Mechanism> mechanisms,
                       const MergeOptions& options) {
  const std::string& name = options.name;
  if (name.empty() || name.size() > kLongestSuffix ||
      !absl::ascii_isalpha(name.front()) ||
      !std::all_of(name.begin(), name.end(),
                   [](char c) { return absl::ascii_isalnum(c) || c == '_'; })) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", name, "' cannot name a mechanism: use a letter and then up to ",
        kLongestSuffix - 1, " letters, digits or '_'"));
  }
  // What cannot name a variable cannot name a mechanism.
  bool is_free =
      merge::Names().IsFree(name) && !nmodl::IsOneOf(name, kReservedSuffixes) &&
      !FaultOf(absl::StrCat("NEURON { SUFFIX probe_", name, " }\nPARAMETER { ",
                            name, " = 0 }\nBREAKPOINT { }\n"),
               options);
  for (const Mechanism& mechanism : mechanisms) {
    for (const IonInfo& ion : mechanism.ions) {
      const std::string& x = ion.name;
      is_free &= !nmodl::IsOneOf(name, absl::StrCat("i", x, " e", x, " ", x,
                                                    "i ", x, "o ", x, "_ion"));
    }
  }
  return is_free ? absl::OkStatus()
                 : absl::InvalidArgumentError(absl::StrCat(
                       "'", name,
                       "' means something else to the simulator; choose "
                       "another name for the merged mechanism"));
}

absl::Status CheckRequest(absl::Span<const Mechanism> mechanisms,
                          const MergeOptions& options) {
  if (mechanisms.empty()) {
    return absl::InvalidArgumentError("there is no mechanism to merge");
  }
  if (options.math == MathMode::kMixed) {
    return absl::InvalidArgumentError(
        "NMODL has no float32, so a merged file cannot use mixed math; choose "
        "fast or strict");
  }
  std::set<std::string> names;
  for (const Mechanism& mechanism : mechanisms) {
    if (mechanism.module == nullptr) {
      return absl::InvalidArgumentError("a mechanism has not been loaded");
    }
    if (!names.insert(mechanism.name).second) {
      return absl::InvalidArgumentError(
          absl::StrCat("two mechanisms are named '", mechanism.name, "'"));
    }
  }
  return CheckName(mechanisms, options);
}

// Each error once.
absl::Status Errors(absl::Span<const Diagnostic> diagnostics) {
  std::vector<std::string> errors;
  for (const Diagnostic& diagnostic : diagnostics) {
    std::string text = ToString(diagnostic);
    if (diagnostic.severity == Severity::kError &&
        std::find(errors.begin(), errors.end(), text) == errors.end()) {
      errors.push_back(std::move(text));
    }
  }
  return errors.empty()
             ? absl::OkStatus()
             : absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
}

}  // namespace

std::string ToString(absl::Span<const Renaming> names) {
  std::vector<Renaming> rows = {{"old name", "new name", "kind"}};
  rows.insert(rows.end(), names.begin(), names.end());
  size_t old_width = 0;
  size_t new_width = 0;
  for (const Renaming& row : rows) {
    old_width = std::max(old_width, row.old_name.size());
    new_width = std::max(new_width, row.new_name.size());
  }
  std::string text;
  for (const Renaming& row : rows) {
    absl::StrAppendFormat(&text, "%-*s  %-*s  %s\n", old_width, row.old_name,
                          new_width, row.new_name, row.kind);
  }
  return text;
}

absl::StatusOr<MergedFile> Merge(absl::Span<const Mechanism> mechanisms,
                                 const MergeOptions& options) {
  MF_RETURN_IF_ERROR(CheckRequest(mechanisms, options));
  std::vector<Diagnostic> diagnostics =
      merge::JudgeMembers(mechanisms, options.simulator);
  MF_RETURN_IF_ERROR(Errors(diagnostics));
  MF_ASSIGN_OR_RETURN(merge::Draft draft,
                      merge::MakeDraft(mechanisms, options, diagnostics));
  MF_RETURN_IF_ERROR(Errors(diagnostics));
  MF_ASSIGN_OR_RETURN(
      MergedFile file,
      merge::WriteFile(std::move(draft), mechanisms, diagnostics));
  MF_RETURN_IF_ERROR(Errors(diagnostics));
  if (const std::optional<Diagnostic> fault = FaultOf(file.text, options)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the merged file would not load, so merge fewer files at once: ",
        fault->message, " (at '",
        absl::StripAsciiWhitespace(fault->source_line), "')"));
  }
  file.warnings = std::move(diagnostics);
  for (const Mechanism& mechanism : mechanisms) {
    for (const auto& [path, text] : mechanism.module->sources) {
      file.inputs.push_back(path);
    }
  }
  return file;
}

}  // namespace mechfuse
