#include "mechfuse/mechanisms/nmodl/reporter.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace mechfuse::nmodl {
namespace {

void KeepEarliest(const Diagnostic& note, std::optional<Diagnostic>& refusal) {
  if (!refusal || (refusal->location.file == note.location.file &&
                   refusal->location.line > note.location.line)) {
    refusal = note;
  }
}

auto PositionOf(const SourceLocation& at) {
  return std::tie(at.file, at.line, at.column);
}

}  // namespace

void Reporter::Error(const SourceLocation& location, absl::string_view message,
                     absl::string_view hint) {
  module_.has_faults |= !full();
  AddError(location, message, hint);
}

void Reporter::AddError(const SourceLocation& location,
                        absl::string_view message, absl::string_view hint) {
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
  const std::string message = absl::StrCat(feature, " is not supported");
  if (!defers_) return AddError(location, message, hint);
  deferred_.push_back({Severity::kError, location, message, std::string(hint)});
}

void Reporter::NotInNeuron(const SourceLocation& location,
                           absl::string_view what, Bearing bearing) {
  const Diagnostic note{Severity::kNote, location,
                        absl::StrCat("NEURON does not accept ", what)};
  KeepEarliest(note, module_.dialects.neuron_refusal);
  if (bearing == Bearing::kComputes) against_neuron_.push_back(note);
}

void Reporter::NotInArbor(const SourceLocation& location,
                          absl::string_view what, Bearing bearing) {
  const Diagnostic note{Severity::kNote, location,
                        absl::StrCat("Arbor does not accept ", what)};
  KeepEarliest(note, module_.dialects.arbor_refusal);
  if (bearing == Bearing::kComputes) against_arbor_.push_back(note);
}

void Reporter::Disregard(absl::Span<const Block* const> idle_blocks) {
  std::vector<const Block*> blocks(idle_blocks.begin(), idle_blocks.end());
  const auto start = [](const Block* block) {
    return PositionOf(block->location);
  };
  std::sort(blocks.begin(), blocks.end(), [&](const Block* a, const Block* b) {
    return start(a) < start(b);
  });
  const auto is_idle = [&](const Diagnostic& note) {
    const auto at = PositionOf(note.location);
    const auto later = std::partition_point(
        blocks.begin(), blocks.end(),
        [&](const Block* block) { return start(block) <= at; });
    return later != blocks.begin() && at < PositionOf((*std::prev(later))->end);
  };
  std::erase_if(against_neuron_, is_idle);
  std::erase_if(against_arbor_, is_idle);
}

void Reporter::Finish() {
  std::stable_sort(module_.diagnostics.begin(), module_.diagnostics.end(),
                   [](const Diagnostic& a, const Diagnostic& b) {
                     return PositionOf(a.location) < PositionOf(b.location);
                   });
  for (const Diagnostic& note : against_neuron_) {
    KeepEarliest(note, module_.evidence.neuron_refusal);
  }
  for (const Diagnostic& note : against_arbor_) {
    KeepEarliest(note, module_.evidence.arbor_refusal);
  }
  if (full()) {
    module_.diagnostics.push_back(
        {Severity::kNote,
         {module_.file},
         absl::StrCat("stopped after ", kMaxErrors, " errors")});
  }
  for (std::optional<Diagnostic>* refusal :
       {&module_.dialects.neuron_refusal, &module_.dialects.arbor_refusal,
        &module_.evidence.neuron_refusal, &module_.evidence.arbor_refusal}) {
    if (!*refusal) continue;
    *refusal = module_.Diagnose(Severity::kNote, (*refusal)->location,
                                (*refusal)->message);
  }
}

std::string Quote(absl::string_view text) {
  constexpr size_t kLongest = 60;
  if (text.size() <= kLongest) return absl::StrCat("'", text, "'");
  return absl::StrCat("'", text.substr(0, kLongest), "...'");
}

bool IsOneOf(absl::string_view word, absl::string_view words) {
  const auto each = absl::StrSplit(words, ' ');
  return std::find(each.begin(), each.end(), word) != each.end();
}

}  // namespace mechfuse::nmodl
