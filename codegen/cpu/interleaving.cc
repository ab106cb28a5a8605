#include "mechfuse/codegen/cpu/interleaving.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace mechfuse {

std::vector<std::string> ForEachPart(absl::string_view text, int parts) {
  if (PartSuffix(text).empty()) return {std::string(text)};
  const int step = absl::StrContains(text, kPartMark) ? 1 : 2;
  std::vector<std::string> instances;
  for (int part = 0; part < parts; part += step) {
    instances.push_back(
        absl::StrReplaceAll(text, {{kPartMark, absl::StrCat(part)},
                                   {kEvenMark, absl::StrCat(part / 2 * 2)},
                                   {kOddMark, absl::StrCat(part | 1)}}));
  }
  return instances;
}

std::string PartSuffix(absl::string_view value) {
  for (const absl::string_view mark : {kPartMark, kEvenMark}) {
    if (absl::StrContains(value, mark)) return absl::StrCat("_", mark);
  }
  return "";
}

}  // namespace mechfuse
