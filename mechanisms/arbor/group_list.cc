// The file of groups: a line with the format's version, and then a line of
// comma-separated names for each group. `#` starts a comment.
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "mechfuse/graph/output/output_status.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse::arbor {
namespace {

constexpr absl::string_view kHeading = "mechfuse groups ";
constexpr int kFormatVersion = 1;

}  // namespace

absl::StatusOr<GroupList> ReadGroupList(const std::filesystem::path& path) {
  MF_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path));
  Diagnostic refusal{.location = {.file = path.string()}};
  const auto refuse = [&](std::string message, std::string hint) {
    refusal.message = std::move(message);
    refusal.hint = std::move(hint);
    return absl::InvalidArgumentError(ToString(refusal));
  };
  GroupList groups;
  const std::string lines = absl::StrReplaceAll(
      absl::StripPrefix(bytes, "\xEF\xBB\xBF"), {{"\r\n", "\n"}, {"\r", "\n"}});
  for (absl::string_view line : absl::StrSplit(lines, '\n')) {
    line = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (++refusal.location.line == 1) {
      int version = 0;
      if (!absl::ConsumePrefix(&line, kHeading) ||
          !absl::SimpleAtoi(line, &version) || version < 1) {
        return refuse("this is not a list of groups",
                      absl::StrCat("its first line must be '", kHeading,
                                   kFormatVersion, "', in UTF-8"));
      }
      if (version > kFormatVersion) {
        return refuse(absl::StrCat("format ", version,
                                   " is newer than this release reads"),
                      "upgrade mechfuse");
      }
    } else if (!line.empty()) {
      std::vector<std::string>& group = groups.emplace_back();
      for (const absl::string_view name : absl::StrSplit(line, ',')) {
        group.emplace_back(absl::StripAsciiWhitespace(name));
        if (IsValidName(group.back())) continue;
        return refuse(absl::StrCat("'", group.back(), "' is not a name"),
                      "write a group as: pas, hh");
      }
    }
  }
  return groups;
}

absl::Status WriteGroupList(const GroupList& groups,
                            const std::filesystem::path& path) {
  std::string text = absl::StrCat(kHeading, kFormatVersion, "\n");
  for (const std::vector<std::string>& group : groups) {
    absl::StrAppend(&text, absl::StrJoin(group, ", "), "\n");
  }
  OutputFile file(path, kGroupListOutput);
  return WriteAndCommit(file, text);
}

}  // namespace mechfuse::arbor
