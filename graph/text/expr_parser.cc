#include "mechfuse/graph/text/expr_parser.h"

#include <charconv>
#include <utility>

#include "absl/strings/charconv.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

using Kind = GraphLexer::Kind;

constexpr int kMaxExprDepth = 200;

bool IsNumber(const GraphLexer::Token& token) {
  return token.kind == Kind::kNumber ||
         (token.kind == Kind::kReserved &&
          (token.text == "inf" || token.text == "inff" || token.text == "nan" ||
           token.text == "nanf"));
}

template <typename Number>
std::optional<Number> ReadWhole(absl::string_view text) {
  Number number{};
  const char* const end = text.data() + text.size();
  const auto result = [&] {
    if constexpr (std::is_integral_v<Number>) {
      return std::from_chars(text.data(), end, number);
    } else {
      return absl::from_chars(text.data(), end, number);
    }
  }();
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

std::optional<Value> ReadNumber(absl::string_view text) {
  if (absl::StrContains(text, 'x') || absl::StrContains(text, 'X')) return {};
  if (text.find_first_not_of("-0123456789") == absl::string_view::npos) {
    const std::optional<int64_t> integer = ReadWhole<int64_t>(text);
    return integer ? Value::Int(*integer) : std::optional<Value>();
  }
  if (absl::EndsWith(text, "f") && !absl::EndsWith(text, "inf")) {
    const auto real = ReadWhole<float>(text.substr(0, text.size() - 1));
    return real ? Value::Real(*real, DataType::kFloat32)
                : std::optional<Value>();
  }
  const std::optional<double> real = ReadWhole<double>(text);
  return real ? Value::Real(*real) : std::optional<Value>();
}

std::vector<std::string> FunctionNames() {
  std::vector<std::string> names = {"f64", "f32", "i64", "bool", "isnan"};
  for (int code = 0; code < kOpCount; ++code) {
    const auto op = static_cast<Op>(code);
    if (!IsLeaf(op) && op != Op::kCast) names.emplace_back(Name(op));
  }
  return names;
}

}  // namespace

absl::Status ExprParser::Declare(const Token& name, Meaning meaning) {
  if (!meanings_.try_emplace(name.text, meaning).second) {
    return lexer_.Error(name,
                        absl::StrCat("'", name.text, "' is already declared"),
                        "choose another name");
  }
  declared_.emplace_back(name.text);
  return absl::OkStatus();
}

void ExprParser::Forget(size_t mark) {
  for (; declared_.size() > mark; declared_.pop_back()) {
    meanings_.erase(declared_.back());
  }
}

absl::StatusOr<ExprId> ExprParser::Parse() {
  return ParseBinary(Precedence::kOr);
}

absl::StatusOr<ExprId> ExprParser::ParseNumeric() {
  return ParseBinary(Precedence::kSum);
}

absl::StatusOr<ExprId> ExprParser::ParseAs(DataType type) {
  MF_ASSIGN_OR_RETURN(const ExprId id, Parse());
  return Adapt(id, type);
}

absl::StatusOr<ExprList> ExprParser::ParseList(absl::string_view closing) {
  ExprList list;
  do {
    MF_ASSIGN_OR_RETURN(const ExprId item, Parse());
    list.push_back(item);
  } while (lexer_.Accept(","));
  MF_RETURN_IF_ERROR(lexer_.Expect(closing));
  return list;
}

absl::StatusOr<Memlet> ExprParser::ParseMemlet() {
  MF_ASSIGN_OR_RETURN(const Token name, lexer_.ExpectName("a statement"));
  MF_ASSIGN_OR_RETURN(const Meaning meaning, Resolve(name));
  if (!std::holds_alternative<DataId>(meaning)) {
    return lexer_.Error(
        name, absl::StrCat("'", name.text, "' is not an array or a scalar"),
        "only those can be stored to; set a variable with 'edge'");
  }
  Memlet memlet{std::get<DataId>(meaning)};
  if (lexer_.Accept("[")) {
    MF_ASSIGN_OR_RETURN(memlet.indices, ParseList("]"));
  }
  const size_t rank = graph_.data(memlet.data).shape.size();
  if (memlet.indices.size() != rank) {
    return lexer_.Error(
        name,
        absl::StrCat("'", name.text, "' has ", rank, " dimensions, not ",
                     memlet.indices.size()),
        "give one index for each");
  }
  return memlet;
}

absl::StatusOr<ExprId> ExprParser::ParseBinary(Precedence at_least) {
  if (++depth_ > kMaxExprDepth) {
    return lexer_.Error(lexer_.Peek(),
                        absl::StrCat("this expression nests more than ",
                                     kMaxExprDepth, " deep"),
                        "name its parts with 'let' in a tasklet");
  }
  MF_ASSIGN_OR_RETURN(ExprId left, ParseUnary());
  while (lexer_.Peek().kind == Kind::kReserved) {
    const std::optional<InfixOperator> infix = InfixSpelled(lexer_.Peek().text);
    if (!infix || infix->precedence < at_least) break;
    const Token& at = lexer_.Take();
    MF_ASSIGN_OR_RETURN(const ExprId right,
                        ParseBinary(Tighter(infix->precedence)));
    MF_ASSIGN_OR_RETURN(left, Apply(at, infix->op, {left, right}));
  }
  --depth_;
  return left;
}

absl::StatusOr<ExprId> ExprParser::ParseUnary() {
  const Token& at = lexer_.Peek();
  const bool negates = lexer_.Accept("-");
  if (IsNumber(lexer_.Peek())) return ParseNumber(negates);
  if (!negates && !lexer_.Accept("not")) return ParsePrimary();
  MF_ASSIGN_OR_RETURN(
      const ExprId operand,
      ParseBinary(negates ? Precedence::kNeg : Precedence::kNot));
  return Apply(at, negates ? Op::kNeg : Op::kNot, {operand});
}

absl::StatusOr<ExprId> ExprParser::ParsePrimary() {
  const Token& at = lexer_.Peek();
  if (lexer_.Accept("true") || lexer_.Accept("false")) {
    return graph_.exprs().Constant(Value::Bool(at.text == "true"));
  }
  if (lexer_.Accept("(")) {
    MF_ASSIGN_OR_RETURN(const ExprId inner, Parse());
    MF_RETURN_IF_ERROR(lexer_.Expect(")"));
    return inner;
  }
  if (at.kind != Kind::kName) return lexer_.Unexpected("an expression");
  if (lexer_.At("(", 1)) return ParseCall();
  MF_ASSIGN_OR_RETURN(const Meaning meaning, Resolve(at));
  if (const auto* value = std::get_if<ExprId>(&meaning)) {
    lexer_.Take();
    return *value;
  }
  MF_ASSIGN_OR_RETURN(const Memlet memlet, ParseMemlet());
  if (stored_.contains(memlet.data)) {
    return lexer_.Error(
        at,
        absl::StrCat("'", at.text, "' is read below a store to it, but a ",
                     "tasklet loads before it stores"),
        "name the old value with 'let' above the store, or end the tasklet");
  }
  return graph_.Load(memlet);
}

absl::StatusOr<ExprId> ExprParser::ParseNumber(bool negative) {
  const Token& token = lexer_.Take();
  const std::optional<Value> value =
      ReadNumber(absl::StrCat(negative ? "-" : "", token.text));
  if (value) return graph_.exprs().Constant(*value);
  return lexer_.Error(
      token, absl::StrCat("'", token.text, "' is not a number in range"),
      "numbers look like 3, 0.5, 1e-3 or 0.5f");
}

absl::StatusOr<ExprId> ExprParser::ParseCall() {
  const Token& name = lexer_.Take();
  lexer_.Take();
  if (name.text == "isnan") {
    MF_ASSIGN_OR_RETURN(const ExprId value, Parse());
    MF_RETURN_IF_ERROR(lexer_.Expect(")"));
    return Apply(name, Op::kNe, {value, value});
  }
  const std::optional<DataType> type = DataTypeNamed(name.text);
  const std::optional<Op> op = type ? Op::kCast : OpNamed(name.text);
  if (!op || (!type && (IsLeaf(*op) || *op == Op::kCast))) {
    return lexer_.Error(
        name, absl::StrCat("'", name.text, "' is not a function"),
        DidYouMean(name.text, FunctionNames(), "index an array with [...]"));
  }
  MF_ASSIGN_OR_RETURN(const ExprList operands, ParseList(")"));
  if (std::ssize(operands) != Arity(*op)) {
    return lexer_.Error(name, absl::StrCat("'", name.text, "' takes ",
                                           Arity(*op), " operands"));
  }
  if (type) return graph_.exprs().Cast(*type, operands[0]);
  return Apply(name, *op, operands);
}

absl::StatusOr<ExprParser::Meaning> ExprParser::Resolve(
    const Token& name) const {
  if (const auto found = meanings_.find(name.text); found != meanings_.end()) {
    return found->second;
  }
  return lexer_.Error(
      name, absl::StrCat("'", name.text, "' is not declared"),
      DidYouMean(name.text, declared_,
                 "declare it as a symbol, array, scalar, transient or local"));
}

// Tries the operands as they are, then with their literals as each float type.
absl::StatusOr<ExprId> ExprParser::Apply(const Token& at, Op op,
                                         const ExprList& operands) {
  const auto types_of = [&](const ExprList& ids) {
    absl::InlinedVector<DataType, 3> types;
    for (const ExprId id : ids) types.push_back(graph_.exprs()[id].type);
    return types;
  };
  for (const DataType type :
       {DataType::kInt64, DataType::kFloat64, DataType::kFloat32}) {
    ExprList adapted = operands;
    for (ExprId& operand : adapted) operand = Adapt(operand, type);
    if (ResultType(op, types_of(adapted))) {
      return graph_.exprs().Make(op, std::move(adapted));
    }
  }
  return lexer_.Error(at, DescribeMisuse(op, types_of(operands)),
                      op == Op::kDiv
                          ? "divide integers with //, or convert with f64(...)"
                          : "convert with f64(...), f32(...) or i64(...)");
}

ExprId ExprParser::Adapt(ExprId id, DataType type) {
  const std::optional<Value> literal = graph_.exprs().AsConstant(id);
  if (!literal || !IsFloat(type) || literal->type() == DataType::kBool ||
      literal->type() == DataType::kFloat32) {
    return id;
  }
  return graph_.exprs().Constant(Convert(*literal, type));
}

}  // namespace mechfuse
