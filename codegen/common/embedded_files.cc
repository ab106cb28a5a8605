#include "mechfuse/codegen/common/embedded_files.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace mechfuse {
namespace {

void Include(absl::Span<const EmbeddedFile> files, absl::string_view name,
             std::set<absl::string_view>& seen, std::string& text) {
  if (!seen.insert(name).second) return;
  const auto* file = absl::c_find_if(
      files, [&](const EmbeddedFile& one) { return one.name == name; });
  if (file == files.end()) {
    absl::StrAppend(&text, "#error ", name, " is not embedded\n");
    return;
  }
  for (absl::string_view line : absl::StrSplit(file->text, '\n')) {
    if (absl::ConsumePrefix(&line, "#include \"mechfuse/")) {
      Include(files, line.substr(0, line.find('"')), seen, text);
    } else {
      absl::StrAppend(&text, line, "\n");
    }
  }
}

}  // namespace

std::string ExpandIncludes(absl::Span<const EmbeddedFile> files,
                           absl::Span<const absl::string_view> names,
                           absl::Span<const std::string> skipped) {
  std::set<absl::string_view> seen(skipped.begin(), skipped.end());
  std::string text;
  for (const absl::string_view name : names) Include(files, name, seen, text);
  return text;
}

}  // namespace mechfuse
