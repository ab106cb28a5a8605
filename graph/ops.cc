#include "mechfuse/graph/ops.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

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
    case Op::kMinimum:
      return std::min(a, b);
    case Op::kMax:
    case Op::kMaximum:
      return std::max(a, b);
    case Op::kBitwiseAnd:
      return a & b;
    case Op::kBitwiseOr:
      return a | b;
    case Op::kBitwiseXor:
      return a ^ b;
    case Op::kLeftShift:
      return wrapping_b > 63 ? 0 : static_cast<int64_t>(wrapping_a << b);
    case Op::kRightShift:
      return a >> std::min<uint64_t>(wrapping_b, 63);
    default:
      break;
  }
  if (b == 0) return 0;
  if (b == -1) return op == Op::kMod ? 0 : negated;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  if (op == Op::kMod) return a % b + (rounded_up ? b : 0);
  return a / b - (rounded_up ? 1 : 0);
}

double Maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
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
    case Op::kExp2: return std::exp2(a);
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
    case Op::kErfc: return std::erfc(a);
    case Op::kRound: return std::nearbyint(a);
    case Op::kMinimum: return -Maximum(-a, -b);
    case Op::kMaximum: return Maximum(a, b);
    default: std::abort();  // An operation on floats that has no case above.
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

absl::string_view Name(Op op) { return TraitsOf(op).name; }

std::optional<Op> OpNamed(absl::string_view name) {
  for (int k = 0; k < kOpCount; ++k) {
    if (Name(static_cast<Op>(k)) == name) return static_cast<Op>(k);
  }
  return std::nullopt;
}

int Arity(Op op) { return TraitsOf(op).arity; }

bool IsCommutative(Op op) { return TraitsOf(op).commutes; }

bool IsComparison(Op op) {
  return IsOrdering(op) || TraitsOf(op).kind == OpKind::kEquality;
}

std::optional<DataType> ResultType(Op op, absl::Span<const DataType> operands) {
  if (IsLeaf(op) || op == Op::kCast || std::ssize(operands) != Arity(op)) {
    return std::nullopt;
  }
  if (op == Op::kSelect) {
    if (operands[0] != DataType::kBool || operands[1] != operands[2]) {
      return std::nullopt;
    }
    return operands[1];
  }
  for (const DataType type : operands) {
    if (type != operands[0] || !Accepts(TraitsOf(op).domain, type)) {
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

bool IsReduction(Op op) {
  return op == Op::kAdd || op == Op::kMul || op == Op::kMinimum ||
         op == Op::kMaximum;
}

Value IdentityOf(Op reduction, DataType type) {
  double identity = reduction == Op::kMul ? 1 : -0.0;
  if (reduction == Op::kMinimum) identity = HUGE_VAL;
  if (reduction == Op::kMaximum) identity = -HUGE_VAL;
  return Convert(Value::Real(identity), type);
}

}  // namespace mechfuse
