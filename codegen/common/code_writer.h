// Builds indented C++ text.
#ifndef MECHFUSE_CODEGEN_COMMON_CODE_WRITER_H_
#define MECHFUSE_CODEGEN_COMMON_CODE_WRITER_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace mechfuse {

class CodeWriter {
 public:
  template <typename... Pieces>
  void Line(const Pieces&... pieces) {
    Append(absl::StrCat(pieces...));
  }

  // "<pieces> {", and the lines that follow are indented.
  template <typename... Pieces>
  void Open(const Pieces&... pieces) {
    Line(pieces..., sizeof...(pieces) == 0 ? "{" : " {");
    ++depth_;
  }
  void Else();
  void Close(absl::string_view suffix = "");

  // "<head>(<items>)<tail>", wrapped between items.
  void List(absl::string_view head, absl::Span<const std::string> items,
            absl::string_view tail);
  void OpenFunction(absl::string_view head,
                    absl::Span<const std::string> parameters);

  // A line of its own, unless `text` is empty. No bytes can end it early or
  // continue it on the next line.
  void Comment(absl::string_view text);

  // A name for a new variable: "t0", "t1", "on2".
  std::string NewName(absl::string_view stem = "t") {
    return absl::StrCat(stem, names_++);
  }

  // How often a line with a part's mark is repeated (cpu/interleaving.h).
  int parts() const { return parts_; }
  void set_parts(int parts) { parts_ = parts; }

  const std::string& text() const { return text_; }

 private:
  void Append(absl::string_view line);

  std::string text_;
  int depth_ = 0;
  int names_ = 0;
  int parts_ = 1;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_CODE_WRITER_H_
