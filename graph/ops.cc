#include "mechfuse/graph/ops.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace mechfuse {
namespace {

enum class Domain { kSpecial, kNumber, kInteger, kBool, kFloat };

struct Signature {
  Op op;
  absl::string_view name;
  int arity;
  Domain domain;
};

constexpr std::array<Signature, kOpCount> kSignatures = {{
    {Op::kConstant, "constant", 0, Domain::kSpecial},
    {Op::kSymbol, "symbol", 0, Domain::kSpecial},
    {Op::kLoad, "load", 0, Domain::kSpecial},
    {Op::kCast, "cast", 1, Domain::kSpecial},
    {Op::kSelect, "select", 3, Domain::kSpecial},
    {Op::kNeg, "neg", 1, Domain::kNumber},
    {Op::kAbs, "abs", 1, Domain::kNumber},
    {Op::kAdd, "add", 2, Domain::kNumber},
    {Op::kSub, "sub", 2, Domain::kNumber},
    {Op::kMul, "mul", 2, Domain::kNumber},
    {Op::kMin, "min", 2, Domain::kNumber},
    {Op::kMax, "max", 2, Domain::kNumber},
    {Op::kLt, "lt", 2, Domain::kNumber},
    {Op::kLe, "le", 2, Domain::kNumber},
    {Op::kGt, "gt", 2, Domain::kNumber},
    {Op::kGe, "ge", 2, Domain::kNumber},
    {Op::kEq, "eq", 2, Domain::kNumber},
    {Op::kNe, "ne", 2, Domain::kNumber},
    {Op::kFloorDiv, "floordiv", 2, Domain::kInteger},
    {Op::kMod, "mod", 2, Domain::kInteger},
    {Op::kNot, "not", 1, Domain::kBool},
    {Op::kAnd, "and", 2, Domain::kBool},
    {Op::kOr, "or", 2, Domain::kBool},
    {Op::kDiv, "div", 2, Domain::kFloat},
    {Op::kMulAdd, "muladd", 3, Domain::kFloat},
    {Op::kPow, "pow", 2, Domain::kFloat},
    {Op::kSqrt, "sqrt", 1, Domain::kFloat},
    {Op::kExp, "exp", 1, Domain::kFloat},
    {Op::kExpm1, "expm1", 1, Domain::kFloat},
    {Op::kExprelr, "exprelr", 1, Domain::kFloat},
    {Op::kLog, "log", 1, Domain::kFloat},
    {Op::kLog10, "log10", 1, Domain::kFloat},
    {Op::kFloor, "floor", 1, Domain::kFloat},
    {Op::kCeil, "ceil", 1, Domain::kFloat},
    {Op::kFmod, "fmod", 2, Domain::kFloat},
    {Op::kSin, "sin", 1, Domain::kFloat},
    {Op::kCos, "cos", 1, Domain::kFloat},
    {Op::kTan, "tan", 1, Domain::kFloat},
    {Op::kAsin, "asin", 1, Domain::kFloat},
    {Op::kAcos, "acos", 1, Domain::kFloat},
    {Op::kAtan, "atan", 1, Domain::kFloat},
    {Op::kAtan2, "atan2", 2, Domain::kFloat},
    {Op::kSinh, "sinh", 1, Domain::kFloat},
    {Op::kCosh, "cosh", 1, Domain::kFloat},
    {Op::kTanh, "tanh", 1, Domain::kFloat},
    {Op::kErf, "erf", 1, Domain::kFloat},
    {Op::kErfc, "erfc", 1, Domain::kFloat},
}};

constexpr const Signature& SignatureOf(Op op) {
  return kSignatures[static_cast<size_t>(op)];
}

static_assert(std::all_of(kSignatures.begin(), kSignatures.end(),
                          [](const Signature& signature) {
                            return &SignatureOf(signature.op) == &signature;
                          }));

bool Accepts(Domain domain, DataType type) {
  switch (domain) {
    case Domain::kNumber:
      return IsFloat(type) || type == DataType::kInt64;
    case Domain::kInteger:
      return type == DataType::kInt64;
    case Domain::kBool:
      return type == DataType::kBool;
    case Domain::kFloat:
      return IsFloat(type);
    case Domain::kSpecial:
      break;
  }
  return false;
}

template <typename Number>
bool Compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::kLt:
      return a < b;
    case Op::kLe:
      return a <= b;
    case Op::kGt:
      return a > b;
    case Op::kGe:
      return a >= b;
    case Op::kEq:
      return a == b;
    default:
      return a != b;
  }
}

int64_t OnIntegers(Op op, int64_t a, int64_t b) {
  const auto wrapping_a = static_cast<uint64_t>(a);
  const auto wrapping_b = static_cast<uint64_t>(b);
  const auto negated = static_cast<int64_t>(-wrapping_a);
  switch (op) {
    case Op::kNeg:
      return negated;
    case Op::kAbs:
      return a < 0 ? negated : a;
    case Op::kAdd:
      return static_cast<int64_t>(wrapping_a + wrapping_b);
    case Op::kSub:
      return static_cast<int64_t>(wrapping_a - wrapping_b);
    case Op::kMul:
      return static_cast<int64_t>(wrapping_a * wrapping_b);
    case Op::kMin:
      return std::min(a, b);
    case Op::kMax:
      return std::max(a, b);
    default:
      break;
  }
  if (b == 0) return 0;
  if (b == -1) return op == Op::kMod ? 0 : negated;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (op == Op::kMod) return a % b + (rounded_up ? b : 0);
  return a / b - (rounded_up ? 1 : 0);
}

double OnFloats(Op op, double a, double b) {
  // clang-format off
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return std::fabs(a);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kMin: return a < b ? a : b;
    case Op::kMax: return a > b ? a : b;
    case Op::kDiv: return a / b;
    case Op::kPow: return std::pow(a, b);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kExp: return std::exp(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kExprelr: return 1 + a == 1 ? 1 : a / std::expm1(a);
    case Op::kLog: return std::log(a);
    case Op::kLog10: return std::log10(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kFmod: return std::fmod(a, b);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTan: return std::tan(a);
    case Op::kAsin: return std::asin(a);
    case Op::kAcos: return std::acos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kSinh: return std::sinh(a);
    case Op::kCosh: return std::cosh(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kErf: return std::erf(a);
    default: return std::erfc(a);
  }
  // clang-format on
}

Value MulAdd(Value a, Value b, Value c) {
  if (a.type() == DataType::kFloat64) {
    return Value::Real(std::fma(a.real(), b.real(), c.real()));
  }
  return Value::Real(
      std::fma(static_cast<float>(a.real()), static_cast<float>(b.real()),
               static_cast<float>(c.real())),
      DataType::kFloat32);
}

}  // namespace

absl::string_view Name(Op op) { return SignatureOf(op).name; }

std::optional<Op> OpNamed(absl::string_view name) {
  for (const Signature& signature : kSignatures) {
    if (signature.name == name) return signature.op;
  }
  return std::nullopt;
}

int Arity(Op op) { return SignatureOf(op).arity; }

bool IsCommutative(Op op) {
  return op == Op::kAdd || op == Op::kMul || op == Op::kEq || op == Op::kNe ||
         op == Op::kAnd || op == Op::kOr;
}

bool IsComparison(Op op) { return op >= Op::kLt && op <= Op::kNe; }

std::optional<DataType> ResultType(Op op, absl::Span<const DataType> operands) {
  if (op < Op::kSelect || std::ssize(operands) != Arity(op)) {
    return std::nullopt;
  }
  if (op == Op::kSelect) {
    if (operands[0] != DataType::kBool || operands[1] != operands[2]) {
      return std::nullopt;
    }
    return operands[1];
  }
  for (const DataType type : operands) {
    if (type != operands[0] || !Accepts(SignatureOf(op).domain, type)) {
      return std::nullopt;
    }
  }
  return IsComparison(op) ? DataType::kBool : operands[0];
}

std::string DescribeMisuse(Op op, absl::Span<const DataType> operands) {
  const auto append_name = [](std::string* out, DataType type) {
    absl::StrAppend(out, Name(type));
  };
  return absl::StrCat("'", Name(op), "' does not take (",
                      absl::StrJoin(operands, ", ", append_name), ")");
}

Value Evaluate(Op op, absl::Span<const Value> operands) {
  const Value a = operands.front();
  const Value b = operands.back();
  switch (op) {
    case Op::kSelect:
      return operands[a.boolean() ? 1 : 2];
    case Op::kNot:
      return Value::Bool(!a.boolean());
    case Op::kAnd:
      return Value::Bool(a.boolean() && b.boolean());
    case Op::kOr:
      return Value::Bool(a.boolean() || b.boolean());
    case Op::kMulAdd:
      return MulAdd(operands[0], operands[1], operands[2]);
    default:
      break;
  }
  if (IsComparison(op)) {
    return Value::Bool(IsFloat(a.type())
                           ? Compare(op, a.real(), b.real())
                           : Compare(op, a.integer(), b.integer()));
  }
  return IsFloat(a.type())
             ? Value::Real(OnFloats(op, a.real(), b.real()), a.type())
             : Value::Int(OnIntegers(op, a.integer(), b.integer()));
}

}  // namespace mechfuse
