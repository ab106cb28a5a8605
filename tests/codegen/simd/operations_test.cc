// Every operation, on vectors and on scalars, against the interpreter's
// meaning.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fixture.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {
namespace {

using Operands = std::array<Value, 3>;
using Judge = std::function<bool(const Operands&, Value result)>;

constexpr std::array kTypes = {DataType::kBool, DataType::kInt64,
                               DataType::kFloat32, DataType::kFloat64};
constexpr int kRandomCases = 500;

// The steps by which the library's own functions may differ from libm's.
// In last bits. glibc promises 4 for its vector functions.
int Tolerance(Op op) {
  if (!IsCostlyFunction(op) || op == Op::kSqrt || op == Op::kFmod) return 0;
  if (op == Op::kExp || op == Op::kPow || op == Op::kLog || op == Op::kLog10) {
    return 2;
  }
  return op == Op::kExpm1 || op == Op::kExp2 ? 3 : 4;
}

// Zeros, infinities and NaN must match exactly.
bool IsNear(Value result, Value expected, int steps) {
  if (result == expected) return true;
  if (steps == 0 || !std::isfinite(expected.real()) || expected.real() == 0 ||
      !std::isfinite(result.real()) || result.real() == 0 ||
      std::signbit(result.real()) != std::signbit(expected.real())) {
    return false;
  }
  const int unused_bits = expected.type() == DataType::kFloat32 ? 29 : 0;
  return std::abs(result.bits() - expected.bits()) >> unused_bits <= steps;
}

// Gives all NaNs the same bits.
Value Canonical(DataType type, int64_t bits) {
  const Value value = Value::FromBits(type, bits);
  return IsFloat(type) ? Value::Real(value.real(), type) : value;
}

// Runs `kernel` on the cases, `width` at a time.
std::vector<Value> Apply(Kernel kernel, int width,
                         const std::vector<Operands>& cases, DataType type) {
  std::vector<Value> results;
  for (size_t first = 0; first < cases.size(); first += width) {
    Frame frame{};
    const size_t count = std::min<size_t>(width, cases.size() - first);
    for (size_t k = 0; k < count; ++k) {
      const Value* operands = cases[first + k].data();
      for (int j = 0; j < 3; ++j) frame.operands[j][k] = operands[j].bits();
    }
    kernel(frame);
    for (size_t k = 0; k < count; ++k) {
      results.push_back(Canonical(type, frame.result[k]));
    }
  }
  return results;
}

// Checks both forms, and that no lane's result depends on its neighbours.
void Check(const ProbeEntry& entry, int lanes, std::vector<Operands> cases,
           DataType type, const Judge& accepts) {
  const auto on_scalars = Apply(entry.on_scalars, 1, cases, type);
  const auto on_vectors = Apply(entry.on_vectors, lanes, cases, type);
  const auto beside_zeros = Apply(entry.on_vectors, 1, cases, type);
  for (size_t i = 0; i < cases.size(); ++i) {
    const Operands& x = cases[i];
    if (on_vectors[i] == beside_zeros[i] && accepts(x, on_vectors[i]) &&
        (on_scalars[i] == on_vectors[i] || accepts(x, on_scalars[i]))) {
      continue;
    }
    FAIL() << entry.name << " of " << ToString(x[0]) << ", " << ToString(x[1])
           << ", " << ToString(x[2]) << " is " << ToString(on_scalars[i])
           << " on scalars, " << ToString(on_vectors[i]) << " on vectors and "
           << ToString(beside_zeros[i]) << " beside zeros";
  }
}

bool MatchesEvaluate(Op op, const Operands& x, Value result) {
  Value expected = Evaluate(op, absl::MakeSpan(x).first(Arity(op)));
  expected = Canonical(expected.type(), expected.bits());
  if (IsNear(result, expected, Tolerance(op))) return true;
  return op == Op::kMulAdd &&
         result == Evaluate(Op::kAdd, {Evaluate(Op::kMul, {x[0], x[1]}), x[2]});
}

TEST_P(SimdTest, OperationsMatchEvaluate) {
  for (int code = static_cast<int>(Op::kSelect); code < kOpCount; ++code) {
    const auto op = static_cast<Op>(code);
    for (const DataType type : kTypes) {
      const DataType first_type = op == Op::kSelect ? DataType::kBool : type;
      const std::array types = {first_type, type, type};
      const auto result_type =
          ResultType(op, absl::MakeSpan(types).first(Arity(op)));
      if (!result_type) continue;

      std::vector<Operands> cases;
      const std::vector<Value> special = SpecialValues(type);
      for (const Value a : SpecialValues(first_type)) {
        for (const Value b : special) {
          cases.push_back({a, b, special[cases.size() / 3 % special.size()]});
          if (Arity(op) == 1) break;
        }
      }
      for (int i = 0; i < kRandomCases; ++i) {
        cases.push_back(
            {RandomValue(first_type), RandomValue(type), RandomValue(type)});
      }
      Check(Find(absl::StrReplaceAll(Name(op), {{"_", ""}}), type), lanes(),
            cases, *result_type, [op](const Operands& x, Value result) {
              return MatchesEvaluate(op, x, result);
            });
    }
  }
}

TEST_P(SimdTest, ModerateAndPairedFormsGiveTheSameBits) {
  if (lanes() == 1) GTEST_SKIP() << "the scalar set calls libm";
  for (const DataType type : {DataType::kFloat32, DataType::kFloat64}) {
    const bool narrow = type == DataType::kFloat32;
    const double limit = narrow ? 85 : 705;
    std::vector<Operands> moderate = {{Value::Real(limit, type)},
                                      {Value::Real(-limit, type)}};
    std::vector<Operands> any;
    for (const Value x : SpecialValues(type)) any.push_back({x});
    for (int i = 0; i < kRandomCases; ++i) {
      any.push_back({RandomValue(type)});
      any.push_back({Value::Real(Uniform(-limit, limit), type)});
    }
    for (const Operands& x : any) {
      if (!(std::abs(x[0].real()) > limit)) moderate.push_back(x);
    }
    const auto expect_same = [&](const std::string& form, const char* name,
                                 const std::vector<Operands>& cases) {
      EXPECT_TRUE(
          Apply(Find(form + name, type).on_vectors, lanes(), cases, type) ==
          Apply(Find(name, type).on_vectors, lanes(), cases, type))
          << form << " " << name << " of " << Name(type);
    };
    for (const char* name : {"exp", "expm1", "exprelr"}) {
      expect_same("moderate", name, moderate);
      if (narrow) expect_same("paired", name, any);
    }
    if (narrow) expect_same("paired", "log", any);
  }
}

TEST_P(SimdTest, CastsMatchConvert) {
  for (const DataType from : kTypes) {
    std::vector<Operands> cases;
    for (const Value x : SpecialValues(from)) cases.push_back({x});
    for (int i = 0; i < kRandomCases; ++i) cases.push_back({RandomValue(from)});
    for (const DataType to : kTypes) {
      Check(Find(absl::StrCat("to", Name(to)), from), lanes(), cases, to,
            [to](const Operands& x, Value result) {
              return result == Convert(x[0], to);
            });
    }
  }
}

TEST_P(SimdTest, MulAddRoundsOnceOnSetsWithFma) {
  if (GetParam().set < InstructionSet::kAvx2) GTEST_SKIP() << "FMA is optional";
  for (const DataType type : {DataType::kFloat32, DataType::kFloat64}) {
    const Value third = Value::Real(1.0 / 3, type);
    const Operands x = {third, Value::Real(3, type), Value::Real(-1, type)};
    Check(Find("muladd", type), lanes(), {x}, type,
          [](const Operands& operands, Value result) {
            return result == Evaluate(Op::kMulAdd, operands);
          });
  }
}

TEST_P(SimdTest, BroadcastFillsEveryLane) {
  for (const DataType type : kTypes) {
    for (const Value x : SpecialValues(type)) {
      Frame frame{.operands = {{x.bits()}}};
      Find("broadcast", type).on_vectors(frame);
      for (int k = 0; k < lanes(); ++k) {
        EXPECT_TRUE(Canonical(type, frame.result[k]) ==
                    Canonical(type, x.bits()))
            << ToString(x);
      }
    }
  }
}

TEST_P(SimdTest, LanesAreCountedFromZero) {
  Frame frame{};
  Find("laneindices", DataType::kInt64).on_vectors(frame);
  for (int k = 0; k < lanes(); ++k) EXPECT_EQ(frame.result[k], k);
  for (const Value count : SpecialValues(DataType::kInt64)) {
    frame.operands[0][0] = count.integer();
    Find("firstlanes", DataType::kInt64).on_vectors(frame);
    for (int k = 0; k < lanes(); ++k) {
      EXPECT_EQ(frame.result[k] != 0, k < count.integer());
    }
  }
}

TEST_P(SimdTest, AnyAndAllSeeEveryLane) {
  const int full = (1 << lanes()) - 1;
  for (int mask = 0; mask <= full; ++mask) {
    Frame frame{};
    for (int k = 0; k < lanes(); ++k) frame.operands[0][k] = mask >> k & 1;
    Find("any", DataType::kBool).on_vectors(frame);
    EXPECT_EQ(frame.result[0] != 0, mask != 0);
    Find("all", DataType::kBool).on_vectors(frame);
    EXPECT_EQ(frame.result[0] != 0, mask == full);
  }
}

}  // namespace
}  // namespace mechfuse
