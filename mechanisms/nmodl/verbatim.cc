#include "mechfuse/mechanisms/nmodl/verbatim.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace mechfuse::nmodl {
namespace {

constexpr char kStandardHeaders[] =
    "assert.h ctype.h errno.h float.h limits.h math.h stdarg.h stddef.h "
    "stdint.h stdio.h stdlib.h string.h time.h unistd.h cassert cfloat climits "
    "cmath cstddef cstdint cstdio cstdlib cstring ctime";

class VerbatimParser {
 public:
  explicit VerbatimParser(const Token& verbatim)
      : code_(verbatim.text), rest_(code_), here_(verbatim.location) {
    Advance("VERBATIM", here_);
    SkipSpace();
  }

  Body Parse(Reporter& reporter, Unparsed& unparsed) {
    Body body;
    while (!rest_.empty()) {
      const SourceLocation start = here_;
      if (!ParseStatement(body)) {
        unparsed.Add(code_);
        reporter.Unsupported(
            start, "C code in VERBATIM",
            "write it in NMODL; VERBATIM may hold only comments, standard "
            "#includes, unused strings, 'return 0;' and reloads such as "
            "'cai = _ion_cai;'");
        break;
      }
    }
    return body;
  }

 private:
  bool ParseStatement(Body& body) {
    if (Accept(";")) return true;
    if (Accept("#")) return Accept("include") && ParseHeader();
    const SourceLocation start = here_;
    const std::string word(Take(WordLength(rest_)));
    if (IsOneOf(word, "static const char")) return ParseString(word);
    if (word == "return") {
      Return exit;
      if (!ParseResult(exit.value)) return false;
      body.push_back({start, exit});
      return true;
    }
    if (word.empty() || !Accept("=") || !Accept(absl::StrCat("_ion_", word)) ||
        !Accept(";")) {
      return false;
    }
    body.push_back({start, IonReload{{word, start}}});
    return true;
  }

  // The rest of `static const char id[] = "...";`. No C that we accept could
  // read it.
  bool ParseString(std::string word) {
    bool is_text = false;
    while (IsOneOf(word, "static const char")) {
      is_text |= word == "char";
      Accept("*");
      word = std::string(Take(WordLength(rest_)));
    }
    if (!is_text || word.empty() || (Accept("[") && !Accept("]")) ||
        !Accept("=")) {
      return false;
    }
    while (absl::StartsWith(rest_, "\"")) {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != '"') {
        end += rest_[end] == '\\' ? 2 : 1;
      }
      Take(end + 1);
    }
    return Accept(";");
  }

  bool ParseHeader() {
    const absl::string_view closing = Accept("<")    ? ">"
                                      : Accept("\"") ? "\""
                                                     : "";
    return IsOneOf(Take(rest_.find(closing)), kStandardHeaders) &&
           Accept(closing);
  }

  bool ParseResult(double& value) {
    if (Accept(";")) return true;
    const bool parenthesized = Accept("(");
    const absl::string_view number = Take(NumberLength(rest_));
    const bool octal = number.size() > 1 && number.front() == '0' &&
                       number.find_first_of(".eE") == absl::string_view::npos;
    return !octal && absl::SimpleAtod(number, &value) && std::isfinite(value) &&
           (!parenthesized || Accept(")")) && Accept(";");
  }

  bool Accept(absl::string_view text) {
    if (!absl::StartsWith(rest_, text)) return false;
    Take(text.size());
    return true;
  }

  absl::string_view Take(size_t length) {
    const absl::string_view taken = rest_.substr(0, length);
    Skip(length);
    SkipSpace();
    return taken;
  }

  void Skip(size_t length) {
    Advance(rest_.substr(0, length), here_);
    rest_.remove_prefix(std::min(length, rest_.size()));
  }

  void SkipSpace() {
    while (true) {
      Skip(rest_.find_first_not_of(" \t\n\f\v"));
      if (absl::StartsWith(rest_, "//")) {
        Skip(rest_.find('\n'));
      } else if (absl::StartsWith(rest_, "/*") &&
                 rest_.find("*/", 2) != absl::string_view::npos) {
        Skip(rest_.find("*/", 2) + 2);
      } else {
        return;
      }
    }
  }

  absl::string_view code_;
  absl::string_view rest_;
  SourceLocation here_;
};

}  // namespace

Body ParseVerbatim(Cursor& cursor) {
  const Token verbatim = cursor.Take();
  cursor.state().has_unvouched_access |= !cursor.state().said_thread_safe;
  Body body = VerbatimParser(verbatim).Parse(cursor.reporter(),
                                             cursor.state().unparsed);
  cursor.reporter().NotInArbor(
      verbatim.location, "VERBATIM",
      body.empty() ? Bearing::kCosmetic : Bearing::kComputes);
  return body;
}

}  // namespace mechfuse::nmodl
