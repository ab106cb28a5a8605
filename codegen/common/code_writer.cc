#include "mechfuse/codegen/common/code_writer.h"

#include "absl/strings/ascii.h"
#include "mechfuse/codegen/cpu/interleaving.h"

namespace mechfuse {

void CodeWriter::Else() {
  --depth_;
  Open("} else");
}

void CodeWriter::Close(absl::string_view suffix) {
  --depth_;
  Line("}", suffix);
}

void CodeWriter::List(absl::string_view head,
                      absl::Span<const std::string> items,
                      absl::string_view tail) {
  constexpr size_t kWidth = 76;
  std::string line = absl::StrCat(head, "(");
  for (const std::string& item : items) {
    if (line.size() + item.size() > kWidth) {
      Append(absl::StripTrailingAsciiWhitespace(line));
      line = "    ";
    }
    absl::StrAppend(&line, item, &item == &items.back() ? "" : ", ");
  }
  Line(line, ")", tail);
}

void CodeWriter::OpenFunction(absl::string_view head,
                              absl::Span<const std::string> parameters) {
  List(head, parameters, " {");
  ++depth_;
}

void CodeWriter::Comment(absl::string_view text) {
  if (text.empty()) return;
  std::string safe(text);
  for (char& c : safe) {
    // The trigraph ??/ is a backslash too.
    if (!absl::ascii_isprint(c) || c == '\\' || c == '?') c = '_';
  }
  Line("// ", safe);
}

void CodeWriter::Append(absl::string_view line) {
  for (const std::string& instance : ForEachPart(line, parts_)) {
    if (!line.empty()) text_.append(2 * static_cast<size_t>(depth_), ' ');
    absl::StrAppend(&text_, instance, "\n");
  }
}

}  // namespace mechfuse
