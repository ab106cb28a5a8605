#include "mechfuse/mechanisms/nmodl/source_text.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace mechfuse::nmodl {
namespace {

// The length of the well-formed character that starts `bytes`, or 0.
size_t Utf8Length(absl::string_view bytes) {
  const auto byte = [&](size_t i) -> unsigned {
    return i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80U) return 0;
    code = code << 6U | (byte(i) & 0x3FU);
  }
  const bool overlong =
      (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code < 0xE000;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

}  // namespace

std::string ToUtf8(absl::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (const size_t length = Utf8Length(bytes); length > 0) {
      text.append(bytes.data(), length);
      bytes.remove_prefix(length);
    } else {
      const unsigned code = static_cast<unsigned char>(bytes.front());
      text += static_cast<char>(0xC0U | code >> 6U);
      text += static_cast<char>(0x80U | (code & 0x3FU));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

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
  return absl::StrReplaceAll(ToUtf8(bytes), {{"\r\n", "\n"}, {"\r", "\n"}});
}

}  // namespace mechfuse::nmodl
