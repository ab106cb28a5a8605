// Splits decoded text into tokens, one at a time. NMODL cannot be tokenised
// ahead of the parser: only the grammar knows whether a parenthesis opens an
// expression or a unit, in which any character may stand.
#ifndef MECHFUSE_MECHANISMS_NMODL_LEXER_H_
#define MECHFUSE_MECHANISMS_NMODL_LEXER_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

enum class TokenKind {
  kEnd,
  kWord,  // A name or a keyword.
  kNumber,
  kString,    // `text` is what stands between the quotes.
  kVerbatim,  // `text` is what stands between VERBATIM and ENDVERBATIM.
  kSymbol,    // An operator, a bracket, or any other character.
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  absl::string_view text;
  SourceLocation location;
  bool starts_line = false;
};

class Lexer {
 public:
  // `text` must outlive the lexer and its tokens.
  Lexer(absl::string_view text, std::string file, Reporter& reporter);

  // Skips white space and all three kinds of comment.
  Token Next();

  // Just after the last token.
  const SourceLocation& here() const { return here_; }

  // Raw text, from just after the last token.
  absl::string_view TakeRestOfLine();
  absl::string_view TakeUpToSpace();
  // Also takes the ')'; takes nothing if the line has none.
  std::optional<absl::string_view> TakeUpToParenthesis();

 private:
  absl::string_view Take(size_t length);
  void SkipSpaceAndLineComments();
  void Scan(Token& token);
  absl::string_view TakeBlock(const Token& opening);

  absl::string_view rest_;
  SourceLocation here_;
  int last_token_line_ = 0;
  // No later line starts with that END word; saves searching again.
  bool no_comment_end_left_ = false;
  bool no_verbatim_end_left_ = false;
  Reporter& reporter_;
};

// The lengths of the word and of the number that start `text`; 0 for none.
size_t WordLength(absl::string_view text);
size_t NumberLength(absl::string_view text);

// Moves `location` past `text`.
void Advance(absl::string_view text, SourceLocation& location);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_LEXER_H_
