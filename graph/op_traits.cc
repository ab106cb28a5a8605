#include "mechfuse/graph/op_traits.h"

#include <algorithm>
#include <array>

namespace mechfuse {
namespace {

constexpr std::array<OpTraits, kOpCount> MakeTable() {
  using enum Domain;
  using enum OpKind;
  constexpr OpCost kFree = {0, 0, 8, 0};
  constexpr OpCost kAccess = {0, 1, 8, 0};
  constexpr OpCost kSimple = {1, 1, 8, 1};
  constexpr OpCost kChoice = {3, 4, 24, 4};
  constexpr OpCost kDivision = {8, 4, 28, 4};
  constexpr OpCost kWholeDivision = {8, 20, 160, 1};
  constexpr OpCost kRounding = {1, 1, 8, 30};
  constexpr OpCost kRoot = {8, 4, 28, 30};
  constexpr OpCost kSeries = {20, 20, 160, 30};
  constexpr OpCost kShortSeries = {15, 15, 160, 30};
  constexpr OpCost kPower = {50, 20, 160, 30};
  constexpr bool kCommutes = true;
  return {{
      {Op::kConstant, "constant", 0, kSpecial, kLeaf, kFree},
      {Op::kSymbol, "symbol", 0, kSpecial, kLeaf, kFree},
      {Op::kLoad, "load", 0, kSpecial, kLeaf, kAccess},
      {Op::kCast, "cast", 1, kSpecial, kCast, kSimple},
      {Op::kSelect, "select", 3, kSpecial, kSelect, kSimple},
      {Op::kNeg, "neg", 1, kNumber, kArithmetic, kSimple},
      {Op::kAbs, "abs", 1, kNumber, kArithmetic, kSimple},
      {Op::kAdd, "add", 2, kNumber, kArithmetic, kSimple, kCommutes},
      {Op::kSub, "sub", 2, kNumber, kArithmetic, kSimple},
      {Op::kMul, "mul", 2, kNumber, kArithmetic, kSimple, kCommutes},
      {Op::kMin, "min", 2, kNumber, kArithmetic, kSimple},
      {Op::kMax, "max", 2, kNumber, kArithmetic, kSimple},
      {Op::kLt, "lt", 2, kNumber, kOrdering, kSimple},
      {Op::kLe, "le", 2, kNumber, kOrdering, kSimple},
      {Op::kGt, "gt", 2, kNumber, kOrdering, kSimple},
      {Op::kGe, "ge", 2, kNumber, kOrdering, kSimple},
      {Op::kEq, "eq", 2, kNumber, kEquality, kSimple, kCommutes},
      {Op::kNe, "ne", 2, kNumber, kEquality, kSimple, kCommutes},
      {Op::kFloorDiv, "floordiv", 2, kInteger, kArithmetic, kWholeDivision},
      {Op::kMod, "mod", 2, kInteger, kArithmetic, kWholeDivision},
      {Op::kNot, "not", 1, kBool, kLogic, kSimple},
      {Op::kAnd, "and", 2, kBool, kLogic, kSimple, kCommutes},
      {Op::kOr, "or", 2, kBool, kLogic, kSimple, kCommutes},
      {Op::kDiv, "div", 2, kFloat, kArithmetic, kDivision},
      {Op::kMulAdd, "muladd", 3, kFloat, kArithmetic, kSimple},
      {Op::kPow, "pow", 2, kFloat, kFunction, kPower},
      {Op::kSqrt, "sqrt", 1, kFloat, kFunction, kRoot},
      {Op::kExp, "exp", 1, kFloat, kExponential, kSeries},
      {Op::kExpm1, "expm1", 1, kFloat, kExponential, kSeries},
      {Op::kExprelr, "exprelr", 1, kFloat, kExponential, kSeries},
      {Op::kLog, "log", 1, kFloat, kFunction, kSeries},
      {Op::kLog10, "log10", 1, kFloat, kFunction, kSeries},
      {Op::kFloor, "floor", 1, kFloat, kFunction, kRounding},
      {Op::kCeil, "ceil", 1, kFloat, kFunction, kRounding},
      {Op::kFmod, "fmod", 2, kFloat, kFunction, kSeries},
      {Op::kSin, "sin", 1, kFloat, kFunction, kSeries},
      {Op::kCos, "cos", 1, kFloat, kFunction, kSeries},
      {Op::kTan, "tan", 1, kFloat, kFunction, kSeries},
      {Op::kAsin, "asin", 1, kFloat, kFunction, kSeries},
      {Op::kAcos, "acos", 1, kFloat, kFunction, kSeries},
      {Op::kAtan, "atan", 1, kFloat, kFunction, kSeries},
      {Op::kAtan2, "atan2", 2, kFloat, kFunction, kSeries},
      {Op::kSinh, "sinh", 1, kFloat, kFunction, kSeries},
      {Op::kCosh, "cosh", 1, kFloat, kFunction, kSeries},
      {Op::kTanh, "tanh", 1, kFloat, kFunction, kSeries},
      {Op::kErf, "erf", 1, kFloat, kFunction, kSeries},
      {Op::kErfc, "erfc", 1, kFloat, kFunction, kSeries},
      {Op::kRound, "round", 1, kFloat, kFunction, kRounding},
      {Op::kMinimum, "minimum", 2, kNumber, kArithmetic, kChoice, kCommutes},
      {Op::kMaximum, "maximum", 2, kNumber, kArithmetic, kChoice, kCommutes},
      {Op::kBitwiseAnd, "bitwise_and", 2, kInteger, kLogic, kSimple, kCommutes},
      {Op::kBitwiseOr, "bitwise_or", 2, kInteger, kLogic, kSimple, kCommutes},
      {Op::kBitwiseXor, "bitwise_xor", 2, kInteger, kLogic, kSimple, kCommutes},
      {Op::kLeftShift, "left_shift", 2, kInteger, kLogic, kSimple},
      {Op::kRightShift, "right_shift", 2, kInteger, kLogic, kSimple},
      {Op::kExp2, "exp2", 1, kFloat, kExponential, kShortSeries},
  }};
}

constexpr std::array<OpTraits, kOpCount> kTraits = MakeTable();

static_assert(std::all_of(kTraits.begin(), kTraits.end(),
                          [](const OpTraits& row) {
                            return &kTraits[static_cast<size_t>(row.op)] ==
                                   &row;
                          }),
              "each operation needs a row, in the order of Op");

}  // namespace

const OpTraits& TraitsOf(Op op) { return kTraits[static_cast<size_t>(op)]; }

}  // namespace mechfuse
