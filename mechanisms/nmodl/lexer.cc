#include "mechfuse/mechanisms/nmodl/lexer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace mechfuse::nmodl {
namespace {

constexpr size_t kNone = absl::string_view::npos;

size_t SkipDigits(absl::string_view text, size_t from) {
  return std::min(text.find_first_not_of("0123456789", from), text.size());
}

size_t SymbolLength(absl::string_view text) {
  for (const absl::string_view symbol :
       {"<->", "<=", ">=", "==", "!=", "&&", "||"}) {
    if (absl::StartsWith(text, symbol)) return symbol.size();
  }
  if (absl::ascii_isascii(text.front())) return 1;
  size_t length = 1;
  while (length < text.size() &&
         (static_cast<unsigned char>(text[length]) & 0xC0U) == 0x80U) {
    ++length;
  }
  return length;
}

// The first position at which `word` starts a line.
size_t FindAtLineStart(absl::string_view text, absl::string_view word) {
  for (size_t at = text.find(word); at != kNone; at = text.find(word, at + 1)) {
    const size_t before = text.substr(0, at).find_last_not_of(" \t");
    const size_t after = at + word.size();
    if ((before == kNone || text[before] == '\n') &&
        (after == text.size() || !absl::ascii_isalpha(text[after]))) {
      return at;
    }
  }
  return kNone;
}

}  // namespace

size_t WordLength(absl::string_view text) {
  if (text.empty() || absl::ascii_isdigit(text.front())) return 0;
  return std::find_if(
             text.begin(), text.end(),
             [](char c) { return !absl::ascii_isalnum(c) && c != '_'; }) -
         text.begin();
}

size_t NumberLength(absl::string_view text) {
  size_t end = SkipDigits(text, 0);
  if (text.substr(end, 1) == ".") end = SkipDigits(text, end + 1);
  if (end == 0 || text.substr(0, end) == ".") return 0;
  if (!absl::StartsWithIgnoreCase(text.substr(end), "e")) return end;
  const absl::string_view sign = text.substr(end + 1, 1);
  const size_t exponent = end + (sign == "+" || sign == "-" ? 2 : 1);
  const size_t exponent_end = SkipDigits(text, exponent);
  return exponent_end > exponent ? exponent_end : end;
}

void Advance(absl::string_view text, SourceLocation& location) {
  for (const char c : text) {
    location.line += c == '\n' ? 1 : 0;
    location.column = c == '\n' ? 1 : location.column + 1;
  }
}

Lexer::Lexer(absl::string_view text, std::string file, Reporter& reporter)
    : rest_(text), here_{std::move(file), 1, 1}, reporter_(reporter) {}

Token Lexer::Next() {
  while (true) {
    SkipSpaceAndLineComments();
    Token token{.location = here_,
                .starts_line = here_.line > last_token_line_};
    if (rest_.empty() || reporter_.full()) return token;
    Scan(token);
    if (token.kind == TokenKind::kWord && token.text == "COMMENT") {
      TakeBlock(token);
      continue;
    }
    if (token.kind == TokenKind::kWord && token.text == "VERBATIM") {
      token.kind = TokenKind::kVerbatim;
      token.text = TakeBlock(token);
    }
    last_token_line_ = here_.line;
    return token;
  }
}

void Lexer::Scan(Token& token) {
  if (const size_t length = WordLength(rest_); length > 0) {
    token.kind = TokenKind::kWord;
    token.text = Take(length);
  } else if (const size_t digits = NumberLength(rest_); digits > 0) {
    token.kind = TokenKind::kNumber;
    token.text = Take(digits);
  } else if (rest_.front() == '"' && rest_.find('"', 1) != kNone) {
    token.kind = TokenKind::kString;
    token.text = Take(rest_.find('"', 1) + 1).substr(1);
    token.text.remove_suffix(1);
  } else {
    token.kind = TokenKind::kSymbol;
    token.text = Take(SymbolLength(rest_));
  }
}

absl::string_view Lexer::TakeRestOfLine() { return Take(rest_.find('\n')); }

absl::string_view Lexer::TakeUpToSpace() {
  Take(rest_.find_first_not_of(" \t"));
  return Take(rest_.find_first_of(" \t\n}"));
}

std::optional<absl::string_view> Lexer::TakeUpToParenthesis() {
  const size_t end = rest_.find_first_of(")\n");
  if (end == kNone || rest_[end] != ')') return std::nullopt;
  return Take(end + 1).substr(0, end);
}

absl::string_view Lexer::Take(size_t length) {
  const absl::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(taken.size());
  Advance(taken, here_);
  return taken;
}

void Lexer::SkipSpaceAndLineComments() {
  while (true) {
    Take(rest_.find_first_not_of(" \t\n\f\v"));
    if (rest_.empty() || (rest_.front() != ':' && rest_.front() != '?')) return;
    TakeRestOfLine();
  }
}

// Takes a COMMENT or VERBATIM block. NEURON sees its END word only at the start
// of a line, and drops the rest of that line. Arbor sees it anywhere, and that
// rule is used if NEURON's finds no end.
absl::string_view Lexer::TakeBlock(const Token& opening) {
  const std::string closing = absl::StrCat("END", opening.text);
  const size_t first = rest_.find(closing);
  if (first == kNone) {
    reporter_.Error(opening.location,
                    absl::StrCat(opening.text, " is never closed"),
                    absl::StrCat("end it with a line that says ", closing));
    Take(kNone);
    return "";
  }
  bool& none_left =
      opening.text == "COMMENT" ? no_comment_end_left_ : no_verbatim_end_left_;
  const size_t end = none_left ? kNone : FindAtLineStart(rest_, closing);
  const absl::string_view content = Take(end == kNone ? first : end);
  Take(closing.size());
  if (end == kNone) {
    none_left = true;
    reporter_.NotInNeuron(opening.location,
                          absl::StrCat(closing, " in the middle of a line"),
                          Bearing::kCosmetic);
    return content;
  }
  if (first != end) {
    reporter_.Warn(
        opening.location,
        absl::StrCat("this ", opening.text, " goes on to line ", here_.line,
                     ", as in NEURON"),
        absl::StrCat(closing, " counts only at the start of a line"));
  }
  const SourceLocation after = here_;
  const absl::string_view dropped = TakeRestOfLine();
  if (dropped.find_first_of("{}=(") < dropped.find_first_of(":?")) {
    reporter_.Warn(
        after,
        absl::StrCat("the text after ", closing, " is ignored, as in NEURON"),
        "move it to a line of its own");
  }
  return content;
}

}  // namespace mechfuse::nmodl
