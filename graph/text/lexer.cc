#include "mechfuse/graph/text/lexer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/text/syntax.h"

namespace mechfuse {
namespace {

using Kind = GraphLexer::Kind;

constexpr size_t kMaxTextBytes = size_t{1} << 28;
constexpr auto kPairs = std::to_array<absl::string_view>(
    {"+=", "*=", "<=", ">=", "==", "!=", "//"});
constexpr absl::string_view kSingles = "+-*/%<>=()[]{},:@";

struct Lexeme {
  Kind kind;
  size_t length;
  size_t delimiter = 0;  // The length of the quote at either end.
};

// A number's letters are taken too, so that "1x" is one bad number.
size_t WordLength(absl::string_view rest, bool is_number) {
  size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool exponent_sign = is_number && (c == '+' || c == '-') &&
                               absl::ascii_tolower(rest[length - 1]) == 'e';
    if (!absl::ascii_isalnum(c) && c != '_' && c != '.' && !exponent_sign) {
      break;
    }
  }
  return length;
}

std::optional<Lexeme> Quoted(absl::string_view rest) {
  for (size_t i = 1; i < rest.size() && rest[i] != '\n' && rest[i] != '\r';
       ++i) {
    if (rest[i] == '\\') {
      ++i;
    } else if (rest[i] == rest[0]) {
      if (rest[0] == '"') return Lexeme{Kind::kString, i + 1, 1};
      if (!IsValidName(rest.substr(1, i - 1))) break;
      return Lexeme{Kind::kName, i + 1, 1};
    }
  }
  return std::nullopt;
}

std::optional<Lexeme> NextLexeme(absl::string_view rest) {
  const char c = rest[0];
  if (absl::ascii_isdigit(c) || c == '.') {
    return Lexeme{Kind::kNumber, WordLength(rest, true)};
  }
  if (absl::ascii_isalpha(c) || c == '_') {
    const size_t length = WordLength(rest, false);
    return Lexeme{
        IsKeyword(rest.substr(0, length)) ? Kind::kReserved : Kind::kName,
        length};
  }
  if (c == '"' || c == '`') return Quoted(rest);
  if (c == ';') return Lexeme{Kind::kSeparator, 1};
  if (std::find(kPairs.begin(), kPairs.end(), rest.substr(0, 2)) !=
      kPairs.end()) {
    return Lexeme{Kind::kReserved, 2};
  }
  if (absl::StrContains(kSingles, c)) return Lexeme{Kind::kReserved, 1};
  return std::nullopt;
}

// Whether a line that ends with `token` goes on below.
bool Continues(const GraphLexer::Token& token) {
  return token.kind == Kind::kReserved &&
         (InfixSpelled(token.text) || token.text == "," || token.text == "=" ||
          token.text == "+=" || token.text == "*=");
}

}  // namespace

absl::StatusOr<GraphLexer> GraphLexer::Scan(absl::string_view text,
                                            absl::string_view file) {
  absl::ConsumePrefix(&text, "\xEF\xBB\xBF");
  GraphLexer lexer(text, file);
  if (text.size() > kMaxTextBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat(file, ": error: a graph's text may have at most ",
                     kMaxTextBytes, " bytes"));
  }
  std::vector<Token>& tokens = lexer.tokens_;
  int line = 1;
  size_t line_start = 0;
  int open_brackets = 0;
  for (size_t at = 0; at < text.size();) {
    const absl::string_view rest = text.substr(at);
    Token token{Kind::kSeparator, "", line,
                static_cast<int>(at - line_start) + 1};
    if (rest[0] == '\n' || rest[0] == '\r') {
      if (open_brackets == 0 && !tokens.empty() && !Continues(tokens.back())) {
        tokens.push_back(token);
      }
      at += absl::StartsWith(rest, "\r\n") ? 2 : 1;
      line_start = at;
      ++line;
    } else if (absl::ascii_isspace(rest[0])) {
      ++at;
    } else if (rest[0] == '#') {
      at += std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (const std::optional<Lexeme> lexeme = NextLexeme(rest)) {
      token.kind = lexeme->kind;
      token.text = rest.substr(lexeme->delimiter,
                               lexeme->length - 2 * lexeme->delimiter);
      if (rest[0] == '(' || rest[0] == '[') ++open_brackets;
      if (rest[0] == ')' || rest[0] == ']') --open_brackets;
      tokens.push_back(token);
      at += lexeme->length;
    } else {
      return lexer.Error(token,
                         absl::StrCat("unexpected character '",
                                      absl::CHexEscape(rest.substr(0, 1)), "'"),
                         rest[0] == '^' ? "write pow(x, y)" : "");
    }
  }
  tokens.push_back(
      {Kind::kEnd, "", line, static_cast<int>(text.size() - line_start) + 1});
  return lexer;
}

const GraphLexer::Token& GraphLexer::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const GraphLexer::Token& GraphLexer::Take() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool GraphLexer::At(absl::string_view reserved, size_t ahead) const {
  return Peek(ahead).kind == Kind::kReserved && Peek(ahead).text == reserved;
}

bool GraphLexer::Accept(absl::string_view reserved) {
  if (!At(reserved)) return false;
  ++next_;
  return true;
}

absl::Status GraphLexer::Expect(absl::string_view reserved) {
  return Accept(reserved) ? absl::OkStatus()
                          : Unexpected(absl::StrCat("'", reserved, "'"));
}

bool GraphLexer::AcceptWord(absl::string_view word) {
  if (Peek().kind != Kind::kName || Peek().text != word) return false;
  ++next_;
  return true;
}

absl::StatusOr<GraphLexer::Token> GraphLexer::ExpectName(
    absl::string_view what) {
  if (Peek().kind == Kind::kName) return Take();
  return Unexpected(
      what, IsKeyword(Peek().text)
                ? absl::StrCat("as a name, write it `", Peek().text, "`")
                : "");
}

void GraphLexer::SkipSeparators() {
  while (Peek().kind == Kind::kSeparator) ++next_;
}

SourceLocation GraphLexer::Locate(const Token& token) const {
  return {file_, token.line, token.column, /*in_graph_text=*/true};
}

absl::Status GraphLexer::Error(const Token& at, std::string message,
                               std::string hint) const {
  return absl::InvalidArgumentError(
      ToString(Diagnostic{.location = Locate(at),
                          .message = std::move(message),
                          .hint = std::move(hint),
                          .source_line = SourceLine(text_, at.line)}));
}

absl::Status GraphLexer::Unexpected(absl::string_view what,
                                    std::string hint) const {
  std::string found = absl::StrCat("'", absl::CHexEscape(Peek().text), "'");
  if (Peek().text.empty()) {
    found = Peek().kind == Kind::kEnd ? "the end of the text"
                                      : "the end of the line";
  }
  return Error(Peek(), absl::StrCat("expected ", what, ", found ", found),
               std::move(hint));
}

}  // namespace mechfuse
