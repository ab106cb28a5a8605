// The tokens of a graph's text form, as a cursor for the parser.
#ifndef MECHFUSE_GRAPH_TEXT_LEXER_H_
#define MECHFUSE_GRAPH_TEXT_LEXER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse {

class GraphLexer {
 public:
  enum class Kind {
    kName,      // Without its backticks, if it had any.
    kReserved,  // A keyword or punctuation.
    kNumber,
    kString,     // Without its quotes, and still escaped.
    kSeparator,  // ';', or the end of a line outside brackets.
    kEnd,
  };

  struct Token {
    Kind kind;
    absl::string_view text;
    int line;
    int column;
  };

  // `text` must outlive the lexer.
  static absl::StatusOr<GraphLexer> Scan(absl::string_view text,
                                         absl::string_view file);

  // Past the end, both give the kEnd token.
  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();

  // For keywords and punctuation.
  bool At(absl::string_view reserved, size_t ahead = 0) const;
  bool Accept(absl::string_view reserved);
  absl::Status Expect(absl::string_view reserved);

  // For words that are special only in declarations.
  bool AcceptWord(absl::string_view word);
  absl::StatusOr<Token> ExpectName(absl::string_view what);
  void SkipSeparators();

  SourceLocation Locate(const Token& token) const;
  absl::Status Error(const Token& at, std::string message,
                     std::string hint = "") const;
  // "expected <what>, found <the next token>".
  absl::Status Unexpected(absl::string_view what, std::string hint = "") const;

 private:
  GraphLexer(absl::string_view text, absl::string_view file)
      : text_(text), file_(file) {}

  absl::string_view text_;
  std::string file_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_TEXT_LEXER_H_
