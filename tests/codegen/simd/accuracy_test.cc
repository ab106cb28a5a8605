// The error of the vector math, against long double. Setting
// MECHFUSE_ACCURACY_SAMPLES makes a longer run, for docs/vector-math.md.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <limits>

#include "fixture.h"

namespace mechfuse {
namespace {

struct Point {
  double x;
  double y = 0;
};

struct Study {
  const char* function;
  const char* range;
  std::function<long double(long double, long double)> exact;
  std::function<Point()> sample;
  double bound;         // In ulps.
  double avx512_bound;  // Its exponential uses a table.
  DataType type = DataType::kFloat64;
};

int SampleCount() {
  const char* const setting = std::getenv("MECHFUSE_ACCURACY_SAMPLES");
  return setting != nullptr ? std::stoi(setting) : 8000;
}

double ErrorInUlps(double result, long double exact, DataType type) {
  if (std::isnan(result)) return INFINITY;
  const bool narrow = type == DataType::kFloat32;
  const int exponent = std::max(std::ilogb(exact), narrow ? -126 : -1022);
  return static_cast<double>(
      std::ldexp(std::abs(result - exact), (narrow ? 23 : 52) - exponent));
}

double WorstError(const Study& study, Kernel kernel, int lanes) {
  double worst = 0;
  for (int left = SampleCount(); left > 0; left -= lanes) {
    Frame frame{};
    Point points[kMaxLanes];
    for (int k = 0; k < lanes; ++k) {
      points[k] = study.sample();
      points[k].x = Value::Real(points[k].x, study.type).real();
      frame.operands[0][k] = std::bit_cast<int64_t>(points[k].x);
      frame.operands[1][k] = std::bit_cast<int64_t>(points[k].y);
    }
    kernel(frame);
    for (int k = 0; k < lanes; ++k) {
      worst =
          std::max(worst, ErrorInUlps(std::bit_cast<double>(frame.result[k]),
                                      study.exact(points[k].x, points[k].y),
                                      study.type));
    }
  }
  return worst;
}

TEST_P(SimdTest, MathStaysWithinItsErrorBounds) {
  if (lanes() == 1) GTEST_SKIP() << "the scalar set calls libm";
  if (std::numeric_limits<long double>::digits < 64) {
    GTEST_SKIP() << "long double is too narrow to be a reference";
  }
  const auto between = [this](double low, double high) {
    return [=, this] { return Point{Uniform(low, high)}; };
  };
  // Every binade from 2^low to 2^high is as likely.
  const auto binades = [this](double low, double high) {
    return [=, this] { return Point{std::exp2(Uniform(low, high))}; };
  };
  const auto near_zero = [this] {
    return Point{Uniform(-1, 1) * std::exp2(Uniform(-50, -7))};
  };
  // The logarithm of the power lies within `reach` of zero.
  const auto powers = [this](auto base, double reach) {
    return [=, this] {
      const double x = base().x;
      return Point{x, Uniform(-reach, reach) / std::log(x)};
    };
  };
  const auto near_one = [&] {
    return Point{1 + 0x1p-49 + std::abs(near_zero().x)};
  };

  const auto exp = [](auto x, auto) { return std::exp(x); };
  const auto exp2 = [](auto x, auto) { return std::exp2(x); };
  const auto expm1 = [](auto x, auto) { return std::expm1(x); };
  const auto exprelr = [](auto x, auto) { return x / std::expm1(x); };
  const auto log = [](auto x, auto) { return std::log(x); };
  const auto log10 = [](auto x, auto) { return std::log10(x); };
  const auto pow = [](auto x, auto y) { return std::pow(x, y); };

  // Without FMA, log10 is libm's.
  const double log10_bound =
      GetParam().set == InstructionSet::kPortable ? 2 : 0.51;
  constexpr DataType kNarrow = DataType::kFloat32;
  const Study studies[] = {
      {"exp", "all", exp, between(-746, 709.78), 1.1, 1.2},
      {"exp", "normal", exp, between(-708, 709.78), 1.1, 1.2},
      {"exp", "near 0", exp, near_zero, 0.55, 0.6},
      {"exp2", "all", exp2, between(-1076, 1023.9), 2.9, 1.2},
      {"moderateexp2", "all", exp2, between(-1017, 1017), 2.9, 1.2},
      {"expm1", "all", expm1, between(-45, 709.78), 2.3, 1.6},
      {"expm1", "small", expm1, between(-2, 2), 2.3, 1.6},
      {"expm1", "near 0", expm1, near_zero, 0.55, 0.55},
      {"exprelr", "all", exprelr, between(-709, 709), 2.5, 2.5},
      {"exprelr", "small", exprelr, between(-2, 2), 3, 3},
      {"exprelr", "near 0", exprelr, near_zero, 1.6, 1.6},
      {"log", "all", log, binades(-1074, 1023.9), 1.1, 1.1},
      {"log", "small", log, binades(-2, 2), 1.1, 1.1},
      {"log", "near 1", log, near_one, 0.55, 0.55},
      {"log10", "all", log10, binades(-1074, 1023.9), log10_bound, 0.51},
      {"log10", "small", log10, binades(-2, 2), log10_bound, 0.51},
      {"pow", "all", pow, powers(binades(-1074, 1023.9), 709), 1.2, 0.85},
      {"pow", "moderate", pow, powers(binades(-8, 8), 50), 1.2, 0.7},
      {"pow", "huge exponent", pow, powers(binades(-1, 1), 709), 1.3, 1.1},
      {"pow", "base near 1", pow, powers(near_one, 709), 1.2, 0.85},
      {"exp", "all f32", exp, between(-104, 88.7), 1.3, 1.3, kNarrow},
      {"exp2", "all f32", exp2, between(-151, 127.9), 2.2, 2.2, kNarrow},
      {"moderateexp2", "all f32", exp2, between(-122, 122), 2.2, 2.2, kNarrow},
      {"expm1", "all f32", expm1, between(-25, 88.7), 2.5, 2.5, kNarrow},
      {"expm1", "small f32", expm1, between(-2, 2), 2.5, 2.5, kNarrow},
      {"exprelr", "all f32", exprelr, between(-88, 88), 3.5, 3.5, kNarrow},
      {"exprelr", "tail f32", exprelr, between(88, 115), 3.5, 3.5, kNarrow},
      {"exprelr", "small f32", exprelr, between(-2, 2), 3.5, 3.5, kNarrow},
      {"log", "all f32", log, binades(-149, 127.9), 1.2, 1.2, kNarrow},
      {"log", "small f32", log, binades(-2, 2), 1.2, 1.2, kNarrow},
  };
  for (const Study& study : studies) {
    const ProbeEntry& entry = Find(study.function, study.type);
    const double worst = WorstError(study, entry.on_vectors, lanes());
    std::cout << study.function << ", " << study.range << ": " << worst << "\n";
    EXPECT_LE(worst, GetParam().set == InstructionSet::kAvx512
                         ? study.avx512_bound
                         : study.bound)
        << study.function << ", " << study.range;
  }
}

// Models compare such results with whole numbers, or truncate them.
TEST_P(SimdTest, WholePowersAndTheirLogarithmsAreExact) {
  const auto call = [this](const char* name, double x, double y) {
    Frame frame{.operands = {{Value::Real(x).bits()}, {Value::Real(y).bits()}}};
    Find(name, DataType::kFloat64).on_vectors(frame);
    return std::bit_cast<double>(frame.result[0]);
  };
  EXPECT_EQ(call("exp", 0, 0), 1);
  for (int base = 2; base <= 100; ++base) {
    double power = 1;
    for (int n = 0; power < 0x1p53; ++n, power *= base) {
      EXPECT_EQ(call("pow", base, n), power) << base << "^" << n;
      if (base == 10) {
        EXPECT_EQ(call("log10", power, 0), n);
      }
    }
  }
}

}  // namespace
}  // namespace mechfuse
