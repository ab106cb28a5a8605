#include "mechfuse/codegen/embedded_files.h"

#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace mechfuse {
namespace {

void Include(absl::Span<const EmbeddedFile> files, absl::string_view name,
             std::set<absl::string_view>& seen, std::string& text) {
  if (!seen.insert(name).second) return;
  for (const EmbeddedFile& file : files) {
    if (file.name != name) continue;
    for (const absl::string_view line : absl::StrSplit(file.text, '\n')) {
      if (absl::StartsWith(line, "#include \"mechfuse/")) {
        const absl::string_view path = line.substr(0, line.rfind('"'));
        Include(files, path.substr(path.rfind('/') + 1), seen, text);
      } else {
        absl::StrAppend(&text, line, "\n");
      }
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
