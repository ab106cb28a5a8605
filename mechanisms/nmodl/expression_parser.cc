#include "mechfuse/mechanisms/nmodl/expression_parser.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace mechfuse::nmodl {
namespace {

struct Operator {
  absl::string_view symbol;
  ExpressionKind kind;
  int precedence;
};

constexpr std::array<Operator, 12> kOperators = {{
    {"||", ExpressionKind::kOr, 1},
    {"&&", ExpressionKind::kAnd, 2},
    {"==", ExpressionKind::kEqual, 3},
    {"!=", ExpressionKind::kNotEqual, 3},
    {"<", ExpressionKind::kLess, 4},
    {"<=", ExpressionKind::kLessEqual, 4},
    {">", ExpressionKind::kGreater, 4},
    {">=", ExpressionKind::kGreaterEqual, 4},
    {"+", ExpressionKind::kAdd, 5},
    {"-", ExpressionKind::kSubtract, 5},
    {"*", ExpressionKind::kMultiply, 6},
    {"/", ExpressionKind::kDivide, 6},
}};

struct Tree {
  Expression root;
  int height = 1;
};

class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor) : cursor_(cursor) {}

  Tree Binary(int least_precedence = 0) {
    Tree left = Prefixed();
    while (const Operator* op = NextOperator(least_precedence)) {
      Tree node = TakeOperator(op->kind);
      Attach(std::move(left), node);
      Attach(Binary(op->precedence + 1), node);
      left = std::move(node);
    }
    return left;
  }

  Tree Reference() {
    Tree node = Name();
    if (cursor_.Accept("(")) {
      node.root.kind = ExpressionKind::kCall;
      Arguments(node);
      return node;
    }
    if (cursor_.Accept("'")) node.root.kind = ExpressionKind::kDerivative;
    if (cursor_.At("'")) {
      cursor_.Fail(node.root.location, "a second derivative is not supported",
                   "add a STATE for the first derivative");
    }
    if (cursor_.At("@")) {
      cursor_.FailUnsupported(cursor_.location(), "an earlier value with '@'");
    }
    Subscript(node);
    return node;
  }

  Tree Species() {
    Tree node = Name();
    Subscript(node);
    return node;
  }

 private:
  const Operator* NextOperator(int least_precedence) const {
    for (const Operator& op : kOperators) {
      if (op.precedence >= least_precedence && cursor_.At(op.symbol)) {
        return &op;
      }
    }
    return nullptr;
  }

  Tree TakeOperator(ExpressionKind kind) {
    return {{.kind = kind, .location = cursor_.Take().location}};
  }

  void Attach(Tree operand, Tree& node) {
    node.height = std::max(node.height, operand.height + 1);
    node.root.operands.push_back(std::move(operand.root));
    if (node.height <= kMaxExpressionHeight) return;
    cursor_.Fail(node.root.location,
                 absl::StrCat("the expression chains more than the limit of ",
                              kMaxExpressionHeight, " operators"),
                 "split it, with a LOCAL for each part");
  }

  Tree Prefixed() {
    const Cursor::Nested nested(cursor_);
    if (cursor_.At("+")) {
      cursor_.reporter().NotInNeuron(cursor_.Take().location, "a prefix '+'",
                                     Bearing::kCosmetic);
      return Prefixed();
    }
    if (cursor_.At("-") || cursor_.At("!")) {
      Tree node = TakeOperator(cursor_.At("-") ? ExpressionKind::kNegate
                                               : ExpressionKind::kNot);
      Attach(Prefixed(), node);
      return node;
    }
    Tree base = Primary();
    if (!cursor_.At("^")) return base;
    Tree power = TakeOperator(ExpressionKind::kPower);
    Attach(std::move(base), power);
    Attach(Prefixed(), power);
    return power;
  }

  Tree Primary() {
    if (cursor_.AtNumber()) return Number();
    if (cursor_.AtName()) return Reference();
    if (!cursor_.Accept("(")) {
      cursor_.FailExpecting("an expression",
                            cursor_.At("*") ? "write a power as a^b" : "");
      return {};
    }
    Tree inner = Binary();
    inner.root.parenthesized = true;
    cursor_.Expect(")", cursor_.At("=")
                            ? "compare with '=='"
                            : "check the parentheses and operators");
    return inner;
  }

  Tree Number() {
    Tree node{{.location = cursor_.location()}};
    node.root.number = cursor_.TakeNumber();
    if (!cursor_.At("(")) return node;
    const SourceLocation start = cursor_.location();
    cursor_.reporter().NotInArbor(start, "a unit after a number",
                                  Bearing::kCosmetic);
    const std::string unit = cursor_.TakeUnit();
    if (unit.find_first_of("+*") != std::string::npos ||
        unit.find(" - ") != std::string::npos) {
      cursor_.reporter().Warn(
          start, absl::StrCat(Quote(unit), " is read as a unit, and ignored"),
          "to multiply by it, write '*' before the parenthesis");
    }
    return node;
  }

  Tree Name() {
    Identifier name = cursor_.TakeVariableName();
    return {{.kind = ExpressionKind::kVariable,
             .location = std::move(name.location),
             .name = std::move(name.text)}};
  }

  void Subscript(Tree& node) {
    if (!cursor_.Accept("[")) return;
    Attach(Binary(), node);
    cursor_.Expect("]");
  }

  void Arguments(Tree& call) {
    if (cursor_.Accept(")")) return;
    do {
      Attach(cursor_.At(TokenKind::kString) ? String() : Binary(), call);
    } while (cursor_.Accept(","));
    cursor_.Expect(")", "check the parentheses and commas");
  }

  Tree String() {
    const Token string = cursor_.Take();
    return {{.kind = ExpressionKind::kString,
             .location = string.location,
             .name = std::string(string.text)}};
  }

  Cursor& cursor_;
};

}  // namespace

Expression ParseExpression(Cursor& cursor) {
  return ExpressionParser(cursor).Binary().root;
}

Expression ParseReference(Cursor& cursor) {
  return ExpressionParser(cursor).Reference().root;
}

Expression ParseSpecies(Cursor& cursor) {
  return ExpressionParser(cursor).Species().root;
}

}  // namespace mechfuse::nmodl
