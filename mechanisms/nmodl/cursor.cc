#include "mechfuse/mechanisms/nmodl/cursor.h"

#include <cmath>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace mechfuse::nmodl {
namespace {

constexpr char kInnerKeywords[] =
    "INITIAL LOCAL IF if ELSE else WHILE while FROM TO BY WITH START TABLE "
    "DEPEND SOLVE METHOD STEADYSTATE SOLVEFOR CONSERVE COMPARTMENT CONDUCTANCE "
    "LONGITUDINAL_DIFFUSION WATCH FOR_NETCONS LAG PROTECT MUTEXLOCK "
    "MUTEXUNLOCK UNITSON UNITSOFF SUFFIX POINT_PROCESS ARTIFICIAL_CELL USEION "
    "READ WRITE VALENCE RANGE GLOBAL POINTER BBCOREPOINTER EXTERNAL THREADSAFE "
    "NONSPECIFIC_CURRENT ELECTRODE_CURRENT REPRESENTS ENDCOMMENT ENDVERBATIM";

bool IsKeyword(absl::string_view word) {
  static const auto* const keywords = [] {
    auto* all = new absl::flat_hash_set<absl::string_view>;
    for (const char* list : {+kTopLevelKeywords, +kInnerKeywords}) {
      for (const absl::string_view keyword : absl::StrSplit(list, ' ')) {
        all->insert(keyword);
      }
    }
    return all;
  }();
  return keywords->contains(word);
}

std::string Describe(const Token& token) {
  switch (token.kind) {
    case TokenKind::kEnd:
      return "the end of the file";
    case TokenKind::kString:
      return "a string";
    case TokenKind::kVerbatim:
      return "VERBATIM";
    default:
      break;
  }
  if (absl::ascii_iscntrl(token.text.front())) return "a control character";
  return absl::StrCat(IsKeyword(token.text) ? "the keyword " : "",
                      Quote(token.text));
}

// Advice for characters that come from other languages or from typeset text.
absl::string_view HintFor(const Token& token) {
  if (token.kind != TokenKind::kSymbol) return "";
  if (token.text == ";") return "NMODL has no semicolons; remove it";
  if (token.text == "#") return "a comment starts with ':'";
  if (token.text == "%") return "write fmod(a, b) for a remainder";
  if (token.text == "\"") return "this string is never closed";
  if (IsOneOf(token.text, "& |")) return "the logical operators are && and ||";
  if (!absl::ascii_isascii(token.text.front())) {
    return "only comments and units may hold characters outside ASCII; retype "
           "it";
  }
  return "";
}

}  // namespace

std::string SuggestWord(absl::string_view word, absl::string_view words,
                        absl::string_view otherwise) {
  return DidYouMean(word, absl::StrSplit(words, ' '), otherwise);
}

Cursor::Nested::Nested(Cursor& cursor) : cursor_(cursor) {
  if (++cursor.nesting_ <= kMaxNesting) return;
  cursor.Fail(cursor.location(),
              absl::StrCat("nesting is deeper than the limit of ", kMaxNesting),
              "move the inner part into a LOCAL or a FUNCTION");
}

Cursor::Cursor(absl::string_view text, std::string file, ParseState& state,
               Reporter& reporter)
    : lexer_(text, std::move(file), reporter),
      state_(state),
      reporter_(reporter),
      token_(lexer_.Next()) {}

bool Cursor::At(absl::string_view word_or_symbol) const {
  return (At(TokenKind::kWord) || At(TokenKind::kSymbol)) &&
         token_.text == word_or_symbol;
}

bool Cursor::AtOneOf(absl::string_view words_or_symbols) const {
  return (At(TokenKind::kWord) || At(TokenKind::kSymbol)) &&
         IsOneOf(token_.text, words_or_symbols);
}

bool Cursor::AtName() const {
  return At(TokenKind::kWord) && !IsKeyword(token_.text) && !AtNumber();
}

bool Cursor::AtNumber() const {
  return At(TokenKind::kNumber) ||
         (At(TokenKind::kWord) && state_.defines.contains(token_.text));
}

bool Cursor::AtTopLevelKeyword() const {
  return token_.kind == TokenKind::kWord && token_.starts_line &&
         IsOneOf(token_.text, kTopLevelKeywords);
}

Token Cursor::Take() {
  previous_end_ = lexer_.here();
  return std::exchange(token_, lexer_.Next());
}

bool Cursor::Accept(absl::string_view word_or_symbol) {
  if (!At(word_or_symbol)) return false;
  Take();
  return true;
}

void Cursor::Expect(absl::string_view word_or_symbol, absl::string_view hint) {
  if (!Accept(word_or_symbol)) FailExpecting(Quote(word_or_symbol), hint);
}

Identifier Cursor::TakeName() {
  if (!AtName()) {
    FailExpecting("a name", At(TokenKind::kWord) && AtNumber()
                                ? "DEFINE has made this name a number"
                                : "");
  } else if (token_.text.size() > kMaxNameLength) {
    Fail(location(),
         absl::StrCat("the name is longer than the limit of ", kMaxNameLength,
                      " characters"),
         "shorten it");
  } else if (token_.text.front() == '_') {
    Fail(location(), "a name cannot start with '_'", "start it with a letter");
  }
  if (failed_) return {};
  Token name = Take();
  return {std::string(name.text), std::move(name.location)};
}

Identifier Cursor::TakeVariableName() {
  Identifier name = TakeName();
  if (const auto renamed = state_.renamed.find(name.text);
      renamed != state_.renamed.end()) {
    name.text = renamed->second;
  }
  return name;
}

std::vector<Identifier> Cursor::TakeNames() {
  std::vector<Identifier> names;
  do {
    names.push_back(TakeVariableName());
  } while (Accept(","));
  return names;
}

double Cursor::TakeNumber() {
  if (!AtNumber()) {
    FailExpecting("a number");
    return 0;
  }
  const Token number = Take();
  if (number.kind == TokenKind::kWord) return state_.defines.at(number.text);
  double value = 0;
  if (!absl::SimpleAtod(number.text, &value) || !std::isfinite(value)) {
    Fail(number.location, absl::StrCat(Quote(number.text), " is too large"),
         "numbers go up to about 1.8e308");
    return 0;
  }
  return value;
}

int Cursor::TakeInteger(absl::string_view what, int least, int most) {
  const SourceLocation start = location();
  if (!AtNumber()) {
    FailExpecting(what,
                  "write a whole number, or a name that DEFINE gives one");
  }
  const double value = TakeNumber();
  if (value >= least && value <= most && value == std::floor(value)) {
    return static_cast<int>(value);
  }
  Fail(start, absl::StrCat(what, " cannot be ", value),
       absl::StrCat("write a whole number from ", least, " to the limit of ",
                    most));
  return least;
}

std::optional<int> Cursor::TakeOptionalLength() {
  if (!At("[")) return std::nullopt;
  reporter_.NotInArbor(Take().location, "arrays", Bearing::kCosmetic);
  const int length = TakeInteger("an array's length", 1, kMaxArrayLength);
  Expect("]");
  return length;
}

std::string Cursor::TakeUnit() {
  if (!At("(")) {
    FailExpecting("a unit in parentheses");
    return "";
  }
  const std::optional<absl::string_view> unit = lexer_.TakeUpToParenthesis();
  if (!unit) {
    Fail(location(), "this unit is not closed on its line", "add ')'");
    return "";
  }
  if (unit->find_first_of("-+*^%(,") != absl::string_view::npos) {
    reporter_.NotInArbor(location(), "operators other than '/' in a unit",
                         Bearing::kCosmetic);
  }
  Take();
  return std::string(absl::StripAsciiWhitespace(*unit));
}

absl::string_view Cursor::TakeRestOfLine() {
  const absl::string_view text = lexer_.TakeRestOfLine();
  Take();
  return absl::StripAsciiWhitespace(text);
}

absl::string_view Cursor::TakeUpToSpace() {
  const absl::string_view text = lexer_.TakeUpToSpace();
  Take();
  return text;
}

void Cursor::TakeBraces(absl::FunctionRef<void()> take_item) {
  const Nested nested(*this);
  const int opening_line = token_.location.line;
  Expect("{");
  while (!failed_ && !Accept("}")) {
    if (At(TokenKind::kEnd) || AtTopLevelKeyword()) {
      FailExpecting("'}'", absl::StrCat("the '{' on line ", opening_line,
                                        " is still open"));
      return;
    }
    const Token start = token_;
    StartItem();
    take_item();
    if (failed_) RecoverInBraces(start);
  }
}

void Cursor::Fail(const SourceLocation& location, absl::string_view message,
                  absl::string_view hint) {
  if (!std::exchange(failed_, true)) reporter_.Error(location, message, hint);
}

void Cursor::FailExpecting(absl::string_view what, absl::string_view hint) {
  if (failed_) return;
  const absl::string_view stray = HintFor(token_);
  // What is missing at the end of a line is best shown there.
  const bool at_line_end = stray.empty() && previous_end_.known() &&

                           (token_.starts_line || At(TokenKind::kEnd));
  Fail(at_line_end ? previous_end_ : location(),
       absl::StrCat("expected ", what, ", found ", Describe(token_)),
       stray.empty() ? hint : stray);
}

void Cursor::FailUnsupported(const SourceLocation& location,
                             absl::string_view feature) {
  if (!std::exchange(failed_, true)) reporter_.Unsupported(location, feature);
}

// Stays failed at the end of the top-level block, so that the enclosing lists
// do not each complain of their own missing brace.
void Cursor::RecoverInBraces(const Token& item_start) {
  int depth = 0;
  for (; token_.kind != TokenKind::kEnd && !AtTopLevelKeyword(); Take()) {
    failed_ = false;
    const bool starts_item =
        token_.starts_line && token_.location != item_start.location &&
        (At(TokenKind::kWord) || At("~") || At(TokenKind::kVerbatim)) &&
        !AtOneOf("ELSE else");
    if (depth == 0 && (starts_item || At("}"))) return;
    depth += At("{") ? 1 : At("}") ? -1 : 0;
  }
  failed_ = true;
}

void Cursor::RecoverAtTopLevel() {
  while (token_.kind != TokenKind::kEnd && !AtTopLevelKeyword()) Take();
  failed_ = false;
}

}  // namespace mechfuse::nmodl
