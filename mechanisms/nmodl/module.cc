#include "mechfuse/mechanisms/nmodl/module.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace mechfuse::nmodl {
namespace {

bool IsError(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::kError;
}

template <typename T, typename Predicate>
const T* FindFirst(const std::vector<T>& items, Predicate matches) {
  const auto found = std::find_if(items.begin(), items.end(), matches);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace

bool Module::ok() const { return FindFirst(diagnostics, IsError) == nullptr; }

absl::Status Module::status() const {
  std::vector<std::string> errors;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (IsError(diagnostic)) errors.push_back(ToString(diagnostic));
  }
  return errors.empty()
             ? absl::OkStatus()
             : absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
}

const Variable* Module::FindVariable(absl::string_view name) const {
  return FindFirst(variables, [&](const Variable& variable) {
    return variable.name == name;
  });
}

const Block* Module::FindBlock(absl::string_view name) const {
  return FindFirst(program.blocks, [&](const Block& block) {
    return !name.empty() && block.name.text == name;
  });
}

const Block* Module::FindBlock(BlockKind kind) const {
  return FindFirst(program.blocks,
                   [&](const Block& block) { return block.kind == kind; });
}

Diagnostic Module::Diagnose(Severity severity, const SourceLocation& location,
                            absl::string_view message,
                            absl::string_view hint) const {
  const auto source = sources.find(location.file);
  return {.severity = severity,
          .location = location,
          .message = std::string(message),
          .hint = std::string(hint),
          .source_line = source == sources.end()
                             ? ""
                             : SourceLine(source->second, location.line)};
}

}  // namespace mechfuse::nmodl
