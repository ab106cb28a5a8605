// What the printer and the parser of the text form must agree on.
#ifndef MECHFUSE_GRAPH_TEXT_SYNTAX_H_
#define MECHFUSE_GRAPH_TEXT_SYNTAX_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

// From loosest to tightest.
enum class Precedence {
  kOr,
  kAnd,
  kNot,
  kCompare,
  kSum,
  kProduct,
  kNeg,
  kAtom
};

constexpr Precedence Tighter(Precedence precedence) {
  return static_cast<Precedence>(static_cast<int>(precedence) + 1);
}

// Every infix operator groups to the left.
struct InfixOperator {
  Op op;
  absl::string_view spelling;
  Precedence precedence;
};

std::optional<InfixOperator> InfixFor(Op op);
std::optional<InfixOperator> InfixSpelled(absl::string_view spelling);

// Whether `name` needs backticks. Words such as `array` that only start a
// declaration are no keywords, since a name never stands in that place.
bool IsKeyword(absl::string_view name);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_TEXT_SYNTAX_H_
