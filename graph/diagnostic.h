// Source positions, and messages that point at them. Every reader of user
// input reports through these, so that all errors look alike:
//
//   hh.mod:41:9: error: 'alpah' is not declared
//       m = alpah/sum
//           ^
//   did you mean 'alpha'?
#ifndef MECHFUSE_GRAPH_DIAGNOSTIC_H_
#define MECHFUSE_GRAPH_DIAGNOSTIC_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace mechfuse {

struct SourceLocation {
  std::string file;
  int line = 0;    // From 1; 0 if unknown.
  int column = 0;  // In bytes, from 1; 0 if unknown.
  // Whether this is a position in a graph's own text form. The printer does not
  // cite those, as they would be stale in the text that it prints.
  bool in_graph_text = false;

  bool known() const { return line > 0; }
  bool operator==(const SourceLocation&) const = default;
};

// "file:line:column", without the parts that are unknown.
std::string ToString(const SourceLocation& location);

enum class Severity { kError, kWarning, kNote };

absl::string_view Name(Severity severity);

struct Diagnostic {
  Severity severity = Severity::kError;
  SourceLocation location;
  std::string message;
  std::string hint;         // What the user can do about it; may be empty.
  std::string source_line;  // The text of `location.line`; may be empty.
};

// The form shown at the top of this file, without a final newline.
std::string ToString(const Diagnostic& diagnostic);

// Line `line` (from 1) of `text`. LF, CRLF and CR each end a line.
std::string SourceLine(absl::string_view text, int line);

// The first candidate nearest to `name`, if it is near enough to be a typo.
std::optional<std::string> NearestName(
    absl::string_view name, const std::vector<std::string>& candidates);

// "did you mean 'x'?", or `otherwise` if no candidate is near.
std::string DidYouMean(absl::string_view name,
                       const std::vector<std::string>& candidates,
                       absl::string_view otherwise = "");

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_DIAGNOSTIC_H_
