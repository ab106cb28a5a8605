#include "mechfuse/mechanisms/merge/expression_printer.h"

#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace mechfuse::merge {
namespace {

std::string Within(const Phrase& phrase, Rank least) {
  return phrase.rank >= least ? phrase.text
                              : absl::StrCat("(", phrase.text, ")");
}

Phrase Infix(const Phrase& a, absl::string_view sign, const Phrase& b,
             Rank rank) {
  const auto next = static_cast<Rank>(static_cast<int>(rank) + 1);
  if (rank < Rank::kSum) {
    // Chains of one logical operator need no brackets.
    const bool chains =
        rank == Rank::kLogic &&
        a.text.find(sign == " && " ? "||" : "&&") == std::string::npos;
    return {
        absl::StrCat(Within(a, chains ? rank : next), sign, Within(b, next)),
        rank};
  }
  // A leading sign gives the same bits whether it binds to a or to a*b.
  const bool leads = a.rank == Rank::kSigned;
  return {absl::StrCat(leads ? a.text : Within(a, rank), sign, Within(b, next)),
          leads && rank == Rank::kProduct ? Rank::kSigned : rank};
}

}  // namespace

Phrase Compose(Op op, absl::Span<const Phrase> operands) {
  struct Operator {
    Op op;
    absl::string_view sign;
    Rank rank;
  };
  static constexpr Operator kOperators[] = {
      {Op::kAdd, " + ", Rank::kSum},
      {Op::kSub, " - ", Rank::kSum},
      {Op::kMul, "*", Rank::kProduct},
      {Op::kDiv, "/", Rank::kProduct},
      {Op::kLt, " < ", Rank::kComparison},
      {Op::kLe, " <= ", Rank::kComparison},
      {Op::kGt, " > ", Rank::kComparison},
      {Op::kGe, " >= ", Rank::kComparison},
      {Op::kEq, " == ", Rank::kComparison},
      {Op::kNe, " != ", Rank::kComparison},
      {Op::kAnd, " && ", Rank::kLogic},
      {Op::kOr, " || ", Rank::kLogic}};
  for (const Operator& known : kOperators) {
    if (known.op == op) {
      return Infix(operands[0], known.sign, operands[1], known.rank);
    }
  }
  if (op == Op::kNeg) {
    return {"-" + Within(operands[0], Rank::kAtom), Rank::kSigned};
  }
  absl::string_view function = Name(op);
  if (op == Op::kAbs) function = "fabs";
  if (op == Op::kExpm1) function = kExpm1Function;
  return {absl::StrCat(function, "(", operands[0].text,
                       operands.size() > 1 ? ", " + operands[1].text : "",
                       ")")};
}

Phrase Literal(Value value) {
  if (value.type() == DataType::kBool) return {value.boolean() ? "1" : "0"};
  std::string text = WriteNumber(value.real());
  const Rank rank = text.front() == '-' ? Rank::kSigned : Rank::kAtom;
  return {std::move(text), rank};
}

Phrase AsTest(const Phrase& truth) {
  return truth.rank == Rank::kAtom
             ? Phrase{truth.text + " == 1", Rank::kComparison}
             : truth;
}

std::optional<std::string> WriteTerm(const Draft& draft, ExprId term) {
  std::map<ExprId, Phrase> phrases;
  for (const ExprId id : draft.graph.exprs().PostOrder({term})) {
    const Expr& expr = draft.graph.exprs()[id];
    std::vector<Phrase> operands;
    for (const ExprId operand : expr.operands) {
      operands.push_back(phrases[operand]);
    }
    if (expr.type != DataType::kFloat64 || expr.op == Op::kMin ||
        expr.op == Op::kMax || expr.op == Op::kExpm1 ||
        expr.op == Op::kExprelr) {
      return std::nullopt;
    }
    if (expr.op == Op::kConstant) {
      phrases[id] = Literal(expr.constant());
    } else if (expr.op != Op::kLoad) {
      phrases[id] = Compose(expr.op, operands);
    } else if (draft.spellings.contains(expr.data())) {
      phrases[id] = {draft.spellings.at(expr.data())};
    } else {
      return std::nullopt;
    }
  }
  return phrases[term].text;
}

std::string WriteNumber(double value) {
  if (std::isnan(value)) return "(1e308*10 - 1e308*10)";
  if (std::isinf(value)) return value > 0 ? "(1e308*10)" : "-(1e308*10)";
  // Both compilers take a number without a point for an int.
  if (value == std::trunc(value) && std::abs(value) < 1e9) {
    return absl::StrCat(std::signbit(value) ? "-" : "",
                        static_cast<int>(std::abs(value)));
  }
  return ToString(Value::Real(value));
}

}  // namespace mechfuse::merge
