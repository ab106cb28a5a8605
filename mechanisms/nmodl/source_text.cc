#include "mechfuse/mechanisms/nmodl/source_text.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace mechfuse::nmodl {

absl::StatusOr<std::string> DecodeSource(absl::string_view bytes) {
  if (absl::StartsWith(bytes, "\xFF\xFE") ||
      absl::StartsWith(bytes, "\xFE\xFF")) {
    return absl::InvalidArgumentError("the file is in UTF-16 or UTF-32");
  }
  absl::ConsumePrefix(&bytes, "\xEF\xBB\xBF");
  if (bytes.find('\0') != absl::string_view::npos) {
    return absl::InvalidArgumentError(
        "the file holds NUL bytes, so it is binary or in UTF-16");
  }
  const size_t blank = bytes.find_last_not_of("\x1A\x04 \t\r\n") + 1;
  bytes = bytes.substr(0, bytes.find_first_of(kEndMarks, blank));
  return absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace mechfuse::nmodl
