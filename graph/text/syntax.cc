#include "mechfuse/graph/text/syntax.h"

#include <algorithm>
#include <array>

namespace mechfuse {
namespace {

constexpr auto kInfixOperators = std::to_array<InfixOperator>({
    {Op::kOr, "or", Precedence::kOr},
    {Op::kAnd, "and", Precedence::kAnd},
    {Op::kLt, "<", Precedence::kCompare},
    {Op::kLe, "<=", Precedence::kCompare},
    {Op::kGt, ">", Precedence::kCompare},
    {Op::kGe, ">=", Precedence::kCompare},
    {Op::kEq, "==", Precedence::kCompare},
    {Op::kNe, "!=", Precedence::kCompare},
    {Op::kAdd, "+", Precedence::kSum},
    {Op::kSub, "-", Precedence::kSum},
    {Op::kMul, "*", Precedence::kProduct},
    {Op::kDiv, "/", Precedence::kProduct},
    {Op::kFloorDiv, "//", Precedence::kProduct},
    {Op::kMod, "%", Precedence::kProduct},
});

constexpr auto kKeywords = std::to_array<absl::string_view>(
    {"and",  "as",  "edge", "else",  "false",   "for",  "if",
     "in",   "inf", "inff", "let",   "local",   "map",  "nan",
     "nanf", "not", "or",   "state", "tasklet", "true", "while"});

}  // namespace

std::optional<InfixOperator> InfixFor(Op op) {
  for (const InfixOperator& infix : kInfixOperators) {
    if (infix.op == op) return infix;
  }
  return std::nullopt;
}

std::optional<InfixOperator> InfixSpelled(absl::string_view spelling) {
  for (const InfixOperator& infix : kInfixOperators) {
    if (infix.spelling == spelling) return infix;
  }
  return std::nullopt;
}

bool IsKeyword(absl::string_view name) {
  return std::find(kKeywords.begin(), kKeywords.end(), name) != kKeywords.end();
}

}  // namespace mechfuse
