#include "mechfuse/mechanisms/nmodl/reporter.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mechfuse/mechanisms/nmodl/source_text.h"

namespace mechfuse::nmodl {
namespace {

void KeepEarliest(const SourceLocation& location, absl::string_view compiler,
                  absl::string_view what, std::optional<Diagnostic>& refusal) {
  if (refusal && (refusal->location.file != location.file ||
                  refusal->location.line <= location.line)) {
    return;
  }
  refusal = {Severity::kNote, location,
             absl::StrCat(compiler, " does not accept ", what)};
}

}  // namespace

void Reporter::Error(const SourceLocation& location, absl::string_view message,
                     absl::string_view hint) {
  if (full()) return;
  ++errors_;
  module_.diagnostics.push_back(
      module_.Diagnose(Severity::kError, location, message, hint));
}

void Reporter::Warn(const SourceLocation& location, absl::string_view message,
                    absl::string_view hint) {
  if (warnings_ >= kMaxWarnings) return;
  ++warnings_;
  module_.diagnostics.push_back(
      module_.Diagnose(Severity::kWarning, location, message, hint));
}

void Reporter::Unsupported(const SourceLocation& location,
                           absl::string_view feature, absl::string_view hint) {
  Error(location, absl::StrCat(feature, " is not supported"), hint);
}

void Reporter::NotInNeuron(const SourceLocation& location,
                           absl::string_view what) {
  KeepEarliest(location, "NEURON", what, module_.dialects.neuron_refusal);
}

void Reporter::NotInArbor(const SourceLocation& location,
                          absl::string_view what) {
  KeepEarliest(location, "Arbor", what, module_.dialects.arbor_refusal);
}

void Reporter::Finish() {
  const auto position = [](const Diagnostic& diagnostic) {
    const SourceLocation& at = diagnostic.location;
    return std::tie(at.file, at.line, at.column);
  };
  std::stable_sort(module_.diagnostics.begin(), module_.diagnostics.end(),
                   [&](const Diagnostic& a, const Diagnostic& b) {
                     return position(a) < position(b);
                   });
  if (full()) {
    module_.diagnostics.push_back(
        {Severity::kNote,
         {module_.file},
         absl::StrCat("stopped after ", kMaxErrors, " errors")});
  }
  for (std::optional<Diagnostic>* refusal :
       {&module_.dialects.neuron_refusal, &module_.dialects.arbor_refusal}) {
    if (!*refusal) continue;
    *refusal = module_.Diagnose(Severity::kNote, (*refusal)->location,
                                (*refusal)->message);
  }
}

std::string Quote(absl::string_view text) {
  constexpr size_t kLongest = 60;
  if (text.size() <= kLongest) return absl::StrCat("'", text, "'");
  return absl::StrCat("'", ToUtf8(text.substr(0, kLongest)), "...'");
}

bool IsOneOf(absl::string_view word, absl::string_view words) {
  const auto each = absl::StrSplit(words, ' ');
  return std::find(each.begin(), each.end(), word) != each.end();
}

}  // namespace mechfuse::nmodl
