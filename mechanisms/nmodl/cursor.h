// The parsers' place in one file, and the small pieces of grammar they share.
//
// After a syntax error the cursor is `failed`: it matches nothing, reports
// nothing and returns empty values, so that every rule unwinds by itself. The
// enclosing list of statements or declarations then skips to its next item.
#ifndef MECHFUSE_MECHANISMS_NMODL_CURSOR_H_
#define MECHFUSE_MECHANISMS_NMODL_CURSOR_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/lexer.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"
#include "mechfuse/mechanisms/nmodl/unparsed.h"

namespace mechfuse::nmodl {

// What the parsers remember from earlier text, which may be in another file.
struct ParseState {
  absl::flat_hash_map<std::string, double> defines;
  absl::flat_hash_map<std::string, double> constants;
  // New names for top-level LOCALs that hide an earlier declaration.
  absl::flat_hash_map<std::string, std::string> renamed;
  // An error may have lost a declaration, so name checks would mislead.
  bool lost_declarations = false;
  // NEURON takes VERBATIM or a POINTER as thread-safe only if THREADSAFE comes
  // first. These note that keyword, and any such use before it.
  bool said_thread_safe = false;
  bool has_unvouched_access = false;
  absl::flat_hash_set<std::string> protected_names;  // Assigned under PROTECT.
  Unparsed unparsed;
};

class Cursor {
 public:
  // Counts one level of nesting while it lives; fails the cursor past the
  // limit.
  class Nested {
   public:
    explicit Nested(Cursor& cursor);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --cursor_.nesting_; }

   private:
    Cursor& cursor_;
  };

  Cursor(absl::string_view text, std::string file, ParseState& state,
         Reporter& reporter);

  ParseState& state() { return state_; }
  Reporter& reporter() { return reporter_; }
  const Token& token() const { return token_; }
  SourceLocation location() const { return token_.location; }
  bool failed() const { return failed_; }

  bool At(TokenKind kind) const { return !failed_ && token_.kind == kind; }
  bool At(absl::string_view word_or_symbol) const;
  bool AtOneOf(absl::string_view words_or_symbols) const;
  bool AtName() const;
  bool AtNumber() const;  // Or a DEFINEd name.

  Token Take();
  bool Accept(absl::string_view word_or_symbol);
  void Expect(absl::string_view word_or_symbol, absl::string_view hint = "");

  Identifier TakeName();
  Identifier TakeVariableName();        // Follows `ParseState::renamed`.
  std::vector<Identifier> TakeNames();  // With commas between them.
  double TakeNumber();
  int TakeInteger(absl::string_view what, int least, int most);
  std::optional<int> TakeOptionalLength();  // `[n]`
  std::string TakeUnit();                   // `(text)`
  std::string TakeOptionalUnit() { return At("(") ? TakeUnit() : ""; }
  // Each takes the current token and the raw text after it.
  absl::string_view TakeRestOfLine();
  absl::string_view TakeUpToSpace();

  // Reads `{ item item ... }`, and goes on after an item that fails.
  void TakeBraces(absl::FunctionRef<void()> take_item);

  // Starts a statement or declaration, so that an error in it is not shown at
  // the end of the one before.
  void StartItem() { previous_end_ = {}; }
  void Fail(const SourceLocation& location, absl::string_view message,
            absl::string_view hint);
  void FailExpecting(absl::string_view what, absl::string_view hint = "");
  // Reports the feature, and has the rest of its item skipped.
  void FailUnsupported(const SourceLocation& location,
                       absl::string_view feature);
  // Skips to the next keyword that starts a top-level block.
  void RecoverAtTopLevel();

 private:
  bool AtTopLevelKeyword() const;
  void RecoverInBraces(const Token& item_start);

  Lexer lexer_;
  ParseState& state_;
  Reporter& reporter_;
  Token token_;
  SourceLocation previous_end_;
  int nesting_ = 0;
  bool failed_ = false;
};

// The keywords that can only start something at the top level.
inline constexpr char kTopLevelKeywords[] =
    "TITLE NEURON UNITS PARAMETER CONSTANT ASSIGNED STATE INDEPENDENT "
    "WHITE_NOISE DEFINE INCLUDE BREAKPOINT DERIVATIVE KINETIC LINEAR NONLINEAR "
    "DISCRETE PROCEDURE FUNCTION FUNCTION_TABLE NET_RECEIVE POST_EVENT BEFORE "
    "AFTER CONSTRUCTOR DESTRUCTOR";

// "did you mean", among `words`, which spaces separate.
std::string SuggestWord(absl::string_view word, absl::string_view words,
                        absl::string_view otherwise);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_CURSOR_H_
