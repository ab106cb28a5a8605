#include "mechfuse/testing/random_formula.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace mechfuse {
namespace {

// In these forms a capital stands for an operand of that Sort, and X for one
// of the form's own sort. Y and Z repeat the first and the second operand.
// clang-format off
constexpr const char* kCorrectlyRoundedForms[] = {
    "X + X", "X + X", "X + X", "X - X", "X - X", "X*X", "X*X", "X*X", "X/X",
    "X/(1 + abs(X))", "-X", "abs(X)", "min(X, X)", "max(X, X)", "sqrt(abs(X))",
    "floor(X)", "ceil(X)", "select(B, X, X)", "X*1", "X + 0", "X/4",
    "X*X/(Z*Y + 1)", "round(X)", "minimum(X, X)", "maximum(X, X)"};
constexpr const char* kLibraryForms[] = {
    "exp(X)", "exp2(X)", "expm1(X)", "exprelr(X)", "log(X)", "log10(abs(X))",
    "sqrt(X)", "pow(X, X)", "pow(X, 2)", "pow(X, 3)", "fmod(X, X)", "sin(X)",
    "cos(X)", "tan(X)", "asin(X)", "acos(X)", "atan(X)", "atan2(X, X)",
    "sinh(X)", "cosh(X)", "tanh(X)", "erf(X)", "erfc(X)", "muladd(X, X, X)"};
// Each keeps values within [-2, 2], and errors within the largest it is given.
constexpr const char* kSmoothForms[] = {
    "(X + X)/2", "0.5*X + 0.25*X", "(X - X)/3", "X*X/4", "0.3*X - 0.7", "-X",
    "X/(4 + X)", "X/(5 + X) + X/(6 - X)", "1/(3 + X)/(3 - X)", "abs(X)",
    "min(X, X)", "max(X, X)", "select(B, X, X)", "muladd(X/4, X/2, X/4)",
    "exp(X/2)/2", "exp(X/4)*exp(-X/4)/2", "1/(1 + exp(-(X + 0.4)/0.6))",
    "1 - exp(-0.1*(3 + X))", "expm1(X/3)", "exprelr(X)/2", "log(3 + X)",
    "log10(3 + X)", "sqrt(3 + X) - 1", "pow(3 + X, X/8)", "pow(X, 2)/4",
    "pow(X/2, 3)/2", "pow(2.3, X/4)", "sin(X)", "cos(X)", "tan(X/4)",
    "asin(X/4)", "acos(X/4)/2", "atan(X)", "atan2(X, 4 + X)", "sinh(X/2)",
    "(X*X + Z*Y)/8", "cosh(X/2)", "tanh(X)", "erf(X/2)", "erfc(X/2)",
    "minimum(X, X)", "maximum(X, X)"};
constexpr const char* kUnroundedForms[] = {
    "X + X", "X - X", "2*X", "X/2", "-X", "abs(X)", "min(X, X)", "max(X, X)",
    "floor(X)", "ceil(X)", "fmod(X, 0.75)", "select(B, X, X)", "round(X)"};
constexpr const char* kDyadicForms[] = {
    "f64(I % 9 - 4)/4", "f64(i64(8*max(-8, min(E, 8))))/8", "select(B, X, X)"};
constexpr const char* kIntegerForms[] = {
    "X + X", "X + X", "X - X", "X*X", "3*X", "-X", "abs(X)", "min(X, X)",
    "max(X, X)", "X // X", "X % X", "X // 2", "X % 3", "select(B, X, X)",
    "i64(E)", "i64(F)", "i64(B)", "minimum(X, X)", "maximum(X, X)",
    "bitwise_and(X, X)", "bitwise_or(X, X)", "bitwise_xor(X, X)",
    "left_shift(X, X)", "right_shift(X, X)"};
constexpr const char* kBoolForms[] = {
    "E < E", "E <= E", "E > 0", "E >= E", "E == E", "E != E", "F < F", "I < I",
    "I <= I", "I > 1", "I >= I", "I == I", "I != I", "I % 2 == 0", "not X",
    "X and X", "X or X", "select(X, X, X)", "bool(I)", "bool(E)",
    "isnan(E)"};

constexpr const char* kPlainFloats[] = {
    "0.0", "1.0", "-1.0", "2.0", "0.5", "0.25", "-0.375", "1.5"};
constexpr const char* kRoundedFloats[] = {"0.1", "-0.7", "1.3", "1e-3"};
constexpr const char* kExtremeFloats[] = {"-0.0", "inf", "nan", "1e30"};
constexpr const char* kExtremeIntegers[] = {
    "2147483647", "-4294967297", "9223372036854775807", "-9223372036854775808"};
// clang-format on

const char* RandomForm(Dice& dice, Numerics numerics, Sort sort) {
  if (sort == Sort::kDyadic) return dice.Pick(kDyadicForms);
  if (sort == Sort::kInteger) return dice.Pick(kIntegerForms);
  if (sort == Sort::kBool) return dice.Pick(kBoolForms);
  if (numerics == Numerics::kSmooth) {
    return sort == Sort::kReal ? dice.Pick(kSmoothForms)
                               : dice.Pick(kUnroundedForms);
  }
  return numerics == Numerics::kAnyOperation && dice.Chance(20)
             ? dice.Pick(kLibraryForms)
             : dice.Pick(kCorrectlyRoundedForms);
}

const char* ConversionForm(bool smooth, Sort from, Sort to) {
  if (to == Sort::kBool) return from == to ? "X" : "X > 0";
  if (to == Sort::kInteger) return from == to ? "X" : "i64(X)";
  if (from == Sort::kBool) return "f64(X)";
  if (from == Sort::kInteger) {
    return smooth || to == Sort::kDyadic ? "f64(X % 5 - 2)" : "f64(X)";
  }
  if (to == Sort::kDyadic) return "f64(i64(8*max(-8, min(X, 8))))/8";
  if (smooth && from != Sort::kReal) return "f64(max(-2, min(X, 2)))";
  return from == Sort::kReal || (from == to && !smooth) ? "X" : "f64(X)";
}

}  // namespace

std::optional<std::string> Converted(Numerics numerics, const std::string& text,
                                     Sort from, Sort to) {
  const bool smooth = numerics == Numerics::kSmooth;
  if (smooth && from == Sort::kReal && to != Sort::kReal) return std::nullopt;
  const std::string value =
      absl::StrReplaceAll(ConversionForm(smooth, from, to), {{"X", text}});
  const bool narrows = to == Sort::kSingle && (smooth || from != to);
  return absl::StrCat(narrows ? "f32(" : "(", value, ")");
}

std::string RandomConstant(Dice& dice, Numerics numerics, Sort sort) {
  if (sort == Sort::kBool) return dice.Pick({"true", "false"});
  if (sort == Sort::kInteger) {
    if (dice.Chance(4)) return dice.Pick(kExtremeIntegers);
    return absl::StrCat(dice.Between(-2, 5));
  }
  const bool is_free = numerics != Numerics::kSmooth && sort != Sort::kDyadic;
  const char* text = dice.Pick(kPlainFloats);
  if ((is_free || sort == Sort::kReal) && dice.Chance(30)) {
    text = dice.Pick(kRoundedFloats);
  }
  if (is_free && dice.Chance(3)) text = dice.Pick(kExtremeFloats);
  return absl::StrCat(text, sort == Sort::kSingle ? "f" : "");
}

std::string RandomOperation(Dice& dice, Numerics numerics, Sort sort,
                            absl::FunctionRef<std::string(Sort)> operand) {
  std::string text = "(";
  std::vector<std::string> operands;
  for (const char c : absl::string_view(RandomForm(dice, numerics, sort))) {
    if (c == 'Y' || c == 'Z') {
      text += operands[c - 'Y'];
    } else if (absl::ascii_isupper(c)) {
      operands.push_back(operand(c == 'X' ? sort : static_cast<Sort>(c)));
      text += operands.back();
    } else {
      text += c;
    }
  }
  return text + ")";
}

}  // namespace mechfuse
