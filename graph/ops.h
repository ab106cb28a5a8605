// The operations of expressions: their names, types and meaning.
//
// Every operation is pure and total, and evaluates all of its operands. Only a
// load can fail, by an index out of bounds. Operands of arithmetic have one
// type; nothing converts implicitly.
#ifndef MECHFUSE_GRAPH_OPS_H_
#define MECHFUSE_GRAPH_OPS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/value.h"

namespace mechfuse {

enum class Op : uint8_t {
  kConstant,
  kSymbol,
  kLoad,  // Its operands are the indices.
  kCast,  // See Convert.
  kSelect,

  // On integers, which wrap, and on floats.
  kNeg,
  kAbs,
  kAdd,
  kSub,
  kMul,
  kMin,  // a < b ? a : b, so b if either is NaN.
  kMax,  // a > b ? a : b, likewise.
  kLt,
  kLe,
  kGt,
  kGe,
  kEq,
  kNe,

  // On integers, as Python's // and %; 0 for a divisor of 0.
  kFloorDiv,
  kMod,

  // On booleans.
  kNot,
  kAnd,
  kOr,

  // On floats, as in <cmath> unless noted.
  kDiv,
  kMulAdd,  // a*b + c, rounded once or twice as suits the machine.
  kPow,
  kSqrt,
  kExp,
  kExpm1,
  kExprelr,  // 1 if 1 + x == 1, else x/expm1(x).
  kLog,
  kLog10,
  kFloor,
  kCeil,
  kFmod,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kAtan2,
  kSinh,
  kCosh,
  kTanh,
  kErf,
  kErfc,
  kRound,  // To the nearest whole number, and to the even one from halfway.

  // On integers and floats. NaN if either is, and -0 is less than 0. So unlike
  // kMin and kMax, they give one result in any order.
  kMinimum,
  kMaximum,

  // On integers, as in NumPy. A shift by less than 0 or over 63 moves out all
  // bits, and a right shift fills with the sign.
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kLeftShift,
  kRightShift,

  kExp2,  // On floats.
};

inline constexpr int kOpCount = static_cast<int>(Op::kExp2) + 1;

// The enumerator in lower case: "add", "floordiv", "muladd", "exp".
absl::string_view Name(Op op);
std::optional<Op> OpNamed(absl::string_view name);

// The number of operands; not for kLoad, which has one per dimension.
int Arity(Op op);

// Whether swapping the two operands never changes the result.
bool IsCommutative(Op op);

bool IsComparison(Op op);

// The type of `op` on such operands, or nothing if it does not take them. Also
// nothing for a constant, a symbol, a load or a cast, which state their type.
std::optional<DataType> ResultType(Op op, absl::Span<const DataType> operands);

// "'add' does not take (f64, i64)".
std::string DescribeMisuse(Op op, absl::Span<const DataType> operands);

// The result of `op`, on operands that ResultType accepts. A float32 function
// is its float64 version, rounded.
Value Evaluate(Op op, absl::Span<const Value> operands);

// Whether a store can combine by `op`: kAdd, kMul, kMinimum or kMaximum.
bool IsReduction(Op op);
// The value with which a reduction changes nothing, not even a zero's sign.
Value IdentityOf(Op reduction, DataType type);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_OPS_H_
