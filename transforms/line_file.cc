#include "mechfuse/transforms/line_file.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse {
namespace {

absl::Status CheckHeading(const LineFormat& format, absl::string_view line) {
  int version = 0;
  if (!absl::ConsumePrefix(&line,
                           absl::StrCat("mechfuse ", format.keyword, " ")) ||
      !absl::SimpleAtoi(line, &version) || version < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("this is not ", format.noun, "; its first line must be '",
                     format.Heading(), "', in UTF-8"));
  }
  if (version <= format.version) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("format ", version,
                   " is newer than this release reads; upgrade mechfuse"));
}

}  // namespace

std::string LineFormat::Heading() const {
  return absl::StrCat("mechfuse ", keyword, " ", version);
}

absl::Status ReadLines(
    const LineFormat& format, absl::string_view text, absl::string_view file,
    absl::FunctionRef<absl::Status(absl::string_view)> read) {
  SourceLocation location{.file = std::string(file)};
  const std::string lines = absl::StrReplaceAll(
      absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (++location.line > 1 && line.empty()) continue;
    const absl::Status status =
        location.line == 1 ? CheckHeading(format, line) : read(line);
    if (status.ok()) continue;
    return absl::InvalidArgumentError(ToString(Diagnostic{
        .location = location, .message = std::string(status.message())}));
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
