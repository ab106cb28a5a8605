#include "mechfuse/graph/diagnostic.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

// How much of a very long line is shown on either side of the caret.
constexpr size_t kContext = 120;

bool ContinuesUtf8Character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

std::string Excerpt(absl::string_view line, int column) {
  const size_t caret =
      std::min(static_cast<size_t>(std::max(column, 1) - 1), line.size());
  const auto start_of_character = [&](size_t at) {
    while (at > 0 && at < line.size() && ContinuesUtf8Character(line[at])) --at;
    return at;
  };
  const size_t begin = start_of_character(caret - std::min(caret, kContext));
  std::string shown(
      line.substr(begin, start_of_character(caret + kContext) - begin));
  for (char& byte : shown) {
    if (byte != '\t' && absl::ascii_iscntrl(byte)) byte = '?';
  }
  if (column == 0) return shown;
  std::string padding;
  for (const char byte : line.substr(begin, caret - begin)) {
    if (!ContinuesUtf8Character(byte)) padding += byte == '\t' ? '\t' : ' ';
  }
  return absl::StrCat(shown, "\n", padding, "^");
}

// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return absl::ascii_tolower(a[i - 1]) == absl::ascii_tolower(b[j - 1]);
  };
  std::vector<size_t> before_last(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(
          {last[j] + 1, row[j - 1] + 1, last[j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string ToString(const SourceLocation& location) {
  std::string text = location.file;
  if (location.line > 0) absl::StrAppend(&text, ":", location.line);
  if (location.column > 0) absl::StrAppend(&text, ":", location.column);
  return text;
}

absl::string_view Name(Severity severity) {
  switch (severity) {
    case Severity::kError:
      return "error";
    case Severity::kWarning:
      return "warning";
    case Severity::kNote:
      break;
  }
  return "note";
}

std::string ToString(const Diagnostic& diagnostic) {
  std::string text = ToString(diagnostic.location);
  absl::StrAppend(&text, text.empty() ? "" : ": ", Name(diagnostic.severity),
                  ": ", diagnostic.message);
  if (!diagnostic.source_line.empty()) {
    absl::StrAppend(
        &text, "\n",
        Excerpt(diagnostic.source_line, diagnostic.location.column));
  }
  if (!diagnostic.hint.empty()) absl::StrAppend(&text, "\n", diagnostic.hint);
  return text;
}

std::string SourceLine(absl::string_view text, int line) {
  if (line < 1) return "";
  for (; line > 1; --line) {
    const size_t end = text.find_first_of("\r\n");
    if (end == absl::string_view::npos) return "";
    text.remove_prefix(end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  }
  return std::string(text.substr(0, text.find_first_of("\r\n")));
}

std::optional<std::string> NearestName(
    absl::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 256;
  if (name.size() > kLongestName) return std::nullopt;
  std::optional<std::string> nearest;
  size_t limit = std::min<size_t>(name.size() / 3, 3) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate == name || candidate.size() >= name.size() + limit) continue;
    if (const size_t distance = EditDistance(name, candidate);
        distance < limit) {
      limit = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

std::string DidYouMean(absl::string_view name,
                       const std::vector<std::string>& candidates,
                       absl::string_view otherwise) {
  const std::optional<std::string> nearest = NearestName(name, candidates);
  return nearest ? absl::StrCat("did you mean '", *nearest, "'?")
                 : std::string(otherwise);
}

}  // namespace mechfuse
