#include "mechfuse/codegen/common/scalar_syntax.h"

#include <cmath>
#include <limits>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

constexpr absl::string_view kCpuMacros = R"(
#define MF_FUNCTION inline __attribute__((always_inline))
#define MF_LIBM(name) __builtin_##name
#define MF_FROM_BITS(bits) __builtin_bit_cast(double, bits)
#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MF_HAS_FMA true
#else
#define MF_HAS_FMA false
#endif
)";

constexpr absl::string_view kCudaMacros = R"(
#define MF_FUNCTION __host__ __device__ inline
#define MF_LIBM(name) ::name
#ifdef __CUDA_ARCH__
#define MF_FROM_BITS(bits) __longlong_as_double(bits)
#define MF_TO_BITS(real) __double_as_longlong(real)
#define MF_CONSTANT __constant__
#else
#define MF_TO_BITS(real) __builtin_bit_cast(long, real)
#define MF_CONSTANT static const
#define MF_FROM_BITS(bits) __builtin_bit_cast(double, bits)
#endif
#define MF_HAS_FMA true
)";

constexpr absl::string_view kFunctions = R"(
using u8 = unsigned char;
using i32 = int;
using i64 = long;
using u64 = unsigned long;
static_assert(sizeof(i64) == 8, "long must have 64 bits");

namespace mf {

MF_FUNCTION double infinity() { return MF_FROM_BITS(0x7ff0000000000000L); }
MF_FUNCTION double nan() { return MF_FROM_BITS(0x7ff8000000000000L); }

MF_FUNCTION i64 neg(i64 a) { return i64(0 - u64(a)); }
MF_FUNCTION i64 add(i64 a, i64 b) { return i64(u64(a) + u64(b)); }
MF_FUNCTION i64 sub(i64 a, i64 b) { return i64(u64(a) - u64(b)); }
MF_FUNCTION i64 mul(i64 a, i64 b) { return i64(u64(a) * u64(b)); }
MF_FUNCTION i64 abs(i64 a) { return a < 0 ? neg(a) : a; }
MF_FUNCTION i64 floordiv(i64 a, i64 b) {
  if (b == 0 || b == -1) return mul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
MF_FUNCTION i64 mod(i64 a, i64 b) {
  return b == 0 ? 0 : sub(a, mul(floordiv(a, b), b));
}

MF_FUNCTION i64 to_integer(i64 a) { return a; }
MF_FUNCTION i64 to_integer(bool a) { return a; }
MF_FUNCTION i64 to_integer(double a) {
  if (a >= 0x1p63) return 0x7fffffffffffffffL;
  if (a <= -0x1p63) return -0x7fffffffffffffffL - 1;
  // Not for NaN alone: GCC 12 makes double(i64(a)) a truncation, which keeps -0.
  return a >= 1 || a <= -1 ? i64(a) : 0;
}

template <typename T> MF_FUNCTION T min(T a, T b) { return a < b ? a : b; }
template <typename T> MF_FUNCTION T max(T a, T b) { return a > b ? a : b; }
template <typename T> MF_FUNCTION T maximum(T a, T b) {
  if (a == b) return a == 0 ? a + b : a;  // The sum is -0 only if both are.
  return a > b || a != a ? a : b;
}
template <typename T> MF_FUNCTION T minimum(T a, T b) {
  if (a == b) return a == 0 ? -(-a - b) : a;
  return a < b || a != a ? a : b;
}
MF_FUNCTION i64 bitwise_and(i64 a, i64 b) { return a & b; }
MF_FUNCTION i64 bitwise_or(i64 a, i64 b) { return a | b; }
MF_FUNCTION i64 bitwise_xor(i64 a, i64 b) { return a ^ b; }
MF_FUNCTION i64 left_shift(i64 a, i64 b) {
  return u64(b) > 63 ? 0 : i64(u64(a) << b);
}
MF_FUNCTION i64 right_shift(i64 a, i64 b) { return a >> min(u64(b), u64(63)); }
MF_FUNCTION double round(double a) { return MF_LIBM(rint)(a); }
MF_FUNCTION float round(float a) { return MF_LIBM(rintf)(a); }
MF_FUNCTION double abs(double a) { return MF_LIBM(fabs)(a); }
MF_FUNCTION float abs(float a) { return MF_LIBM(fabsf)(a); }
MF_FUNCTION double muladd(double a, double b, double c) {
  return MF_HAS_FMA ? MF_LIBM(fma)(a, b, c) : a * b + c;
}
MF_FUNCTION float muladd(float a, float b, float c) {
  return MF_HAS_FMA ? MF_LIBM(fmaf)(a, b, c) : a * b + c;
}

MF_FUNCTION bool outside(i64 index, i64 extent) {
  return __builtin_expect(index < 0 || index >= extent, false);
}
MF_FUNCTION u64 trips(i64 begin, i64 end) {
  return end > begin ? u64(end) - u64(begin) : 0;
}
)";

// A float32 function is its float64 version, rounded, as in the interpreter.
constexpr absl::string_view kCpuMathFunctions = R"(
template <typename T> MF_FUNCTION T exprelr(T a) {
  return T(1.0 + a == 1.0 ? 1.0 : a / MF_LIBM(expm1)(double(a)));
}
#define MF_MATH_FUNCTION(name)                           \
  template <typename T, typename... Rest>                \
  MF_FUNCTION T name(T a, Rest... rest) {                \
    return T(MF_LIBM(name)(double(a), double(rest)...)); \
  }
)";

// A GPU is 2 to 64 times as slow in float64, so float32 has its own functions.
constexpr absl::string_view kCudaMathFunctions = R"(
MF_FUNCTION double exprelr(double a) {
  return 1.0 + a == 1.0 ? 1.0 : a / ::expm1(a);
}
MF_FUNCTION float exprelr(float a) {
  // expm1f overflows well before the quotient underflows.
  if (__builtin_expect(a > 88.0f, false)) {
    const float root = ::expf(-0.5f * a);
    return a * root * root;
  }
  return 1.0f + a == 1.0f ? 1.0f : a / ::expm1f(a);
}
#define MF_MATH_FUNCTION(name)                                                     \
  template <typename... Rest>                                                      \
  MF_FUNCTION double name(double a, Rest... rest) { return ::name(a, rest...); }   \
  template <typename... Rest>                                                      \
  MF_FUNCTION float name(float a, Rest... rest) { return ::name##f(a, rest...); }
)";

}  // namespace

std::string ScalarPrelude(Target target) {
  std::string text =
      target == Target::kCpu
          ? absl::StrCat(kCpuMacros, kFunctions, kCpuMathFunctions)
          : absl::StrCat(kCudaMacros, kFunctions, kCudaMathFunctions);
  for (int code = 0; code < kOpCount; ++code) {
    if (const auto op = static_cast<Op>(code);
        IsFunction(op) && op != Op::kExprelr && op != Op::kRound) {
      absl::StrAppend(&text, "MF_MATH_FUNCTION(", Name(op), ")\n");
    }
  }
  return text + "\n}  // namespace mf\n";
}

absl::string_view TypeName(DataType type) {
  if (!IsFloat(type)) return Name(type);
  return type == DataType::kFloat32 ? "float" : "double";
}

absl::string_view StoredTypeName(const Data& data) {
  const bool is_variable =
      data.storage == Storage::kLocal && data.shape.empty();
  return data.type == DataType::kBool && !is_variable ? "u8"
                                                      : TypeName(data.type);
}

std::string Literal(Value value) {
  if (value.type() == DataType::kInt64) {
    return value.integer() == std::numeric_limits<int64_t>::min()
               ? "-9223372036854775807L - 1L"
               : absl::StrCat(value.integer(), "L");
  }
  if (!IsFloat(value.type()) || std::isfinite(value.real())) {
    return ToString(value);
  }
  return absl::StrCat(
      value.real() < 0 ? "-" : "", TypeName(value.type()),
      std::isnan(value.real()) ? "(mf::nan())" : "(mf::infinity())");
}

std::string Enclosed(absl::string_view text) {
  return absl::StrContains(text, " ") || absl::StartsWith(text, "-")
             ? absl::StrCat("(", text, ")")
             : std::string(text);
}

absl::string_view OperatorFor(Op op) {
  // clang-format off
  switch (op) {
    case Op::kNeg: case Op::kSub: return "-";
    case Op::kAdd: return "+";
    case Op::kMul: return "*";
    case Op::kDiv: return "/";
    case Op::kLt: return "<";
    case Op::kLe: return "<=";
    case Op::kGt: return ">";
    case Op::kGe: return ">=";
    case Op::kEq: return "==";
    case Op::kNe: return "!=";
    case Op::kNot: return "!";
    case Op::kAnd: return "&";
    case Op::kOr: return "|";
    default: return "";
  }
  // clang-format on
}

std::string ScalarOperation(Target target, Op op, DataType type,
                            absl::Span<const std::string> operands) {
  const bool integer = type == DataType::kInt64;
  if (op == Op::kCast) {
    return absl::StrCat(integer ? "mf::to_integer" : TypeName(type), "(",
                        operands[0], ")");
  }
  if (op == Op::kSelect) {
    return absl::StrCat(operands[0], " ? ", operands[1], " : ", operands[2]);
  }
  const absl::string_view sign = OperatorFor(op);
  if (sign.empty() || (integer && target == Target::kCuda)) {
    return absl::StrCat("mf::", Name(op), "(", absl::StrJoin(operands, ", "),
                        ")");
  }
  if (operands.size() == 1) return absl::StrCat(sign, Enclosed(operands[0]));
  return absl::StrCat(Enclosed(operands[0]), " ", sign, " ",
                      Enclosed(operands[1]));
}

}  // namespace mechfuse
