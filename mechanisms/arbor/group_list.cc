// The file of groups: a line with the format's version, and then a line of
// comma-separated names for each group. `#` starts a comment.
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/output/output_status.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/transforms/line_file.h"

namespace mechfuse::arbor {
namespace {

constexpr LineFormat kGroupsFormat{"groups", "a list of groups", 1};

}  // namespace

absl::StatusOr<GroupList> ReadGroupList(const std::filesystem::path& path) {
  MF_ASSIGN_OR_RETURN(const std::string bytes, ReadBytes(path));
  GroupList groups;
  const auto read = [&](absl::string_view line) {
    std::vector<std::string>& group = groups.emplace_back();
    for (const absl::string_view name : absl::StrSplit(line, ',')) {
      group.emplace_back(absl::StripAsciiWhitespace(name));
      if (IsValidName(group.back())) continue;
      return absl::InvalidArgumentError(absl::StrCat(
          "'", group.back(), "' is not a name; write a group as: pas, hh"));
    }
    return absl::OkStatus();
  };
  MF_RETURN_IF_ERROR(ReadLines(kGroupsFormat, bytes, path.string(), read));
  return groups;
}

absl::Status WriteGroupList(const GroupList& groups,
                            const std::filesystem::path& path) {
  std::string text = kGroupsFormat.Heading() + "\n";
  for (const std::vector<std::string>& group : groups) {
    absl::StrAppend(&text, absl::StrJoin(group, ", "), "\n");
  }
  OutputFile file(path, kGroupListOutput);
  return WriteAndCommit(file, text);
}

}  // namespace mechfuse::arbor
