// What each pass achieves. hazards_test.cc has what they must refuse, and
// random_test.cc that they keep any graph's meaning.
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

struct Achieved {
  std::string text;
  Counts counts;
};

// Optimises, and checks the results at several sizes.
Achieved Optimize(const std::string& body, MathMode math = MathMode::kStrict,
                  Target target = Target::kCpu) {
  const Graph graph = Parse(R"(symbol n, m; scalar s: f64; scalar u: f64
    array a: f64[n]; array b: f64[n]; array c: f64[n]; array idx: i32[n]
    array g: f64[n, m]; array h: f64[n, m] strides [1, n]
  )" + body);
  OptimizeOptions options;
  options.settings.math = math;
  options.settings.target = target;
  const absl::StatusOr<Optimized> best = AutoOptimize(graph, options);
  EXPECT_OK(best.status());
  if (!best.ok()) return {};
  for (const int64_t n : {0, 1, 2, 11}) {
    const Sample input(graph, {{"n", n}, {"m", 19 - n}}, n);
    EXPECT_TRUE(Interpreted(best->graph, input)
                    .Matches(Interpreted(graph, input),
                             math == MathMode::kFast ? 1e-14 : 0));
  }
  return {ToString(best->graph), best->report.after};
}

TEST(Passes, FuseStatesAndMapsAndShareTheirWork) {
  const Achieved best =
      Optimize(R"(transient t: f64[n]; transient unused: f64[n]
    state { map i in 0:n { t[i] = exp(a[i]*c[i]); unused[i] = log(t[i]) } }
    state { map j in 0:n { b[j] = t[j] + exp(c[j]*a[j]) } })");
  EXPECT_EQ(best.counts.states, 1);
  EXPECT_EQ(best.counts.launches, 1);
  EXPECT_EQ(best.counts.transient_arrays, 0);
  EXPECT_EQ(best.counts.functions, 1);
  EXPECT_EQ(best.counts.loads, 2);
}

TEST(Passes, MergeGathersAndInFastModeScatterAdds) {
  const std::string twins = R"(
    map i in 0:n { b[idx[i]] += 2*a[idx[i]] }
    map i in 0:n { b[idx[i]] += c[i]*a[idx[i]] })";
  EXPECT_EQ(Optimize(twins).counts.stores, 2);
  const Counts fast = Optimize(twins, MathMode::kFast).counts;
  EXPECT_EQ(fast.stores, 1);
  EXPECT_EQ(fast.loads, 4);
}

TEST(Passes, TurnCheapBranchesIntoSelects) {
  EXPECT_THAT(Optimize("map i in 0:n { if a[i] < 0 { b[i] += 1 } }").text,
              HasSubstr("b[i] = select(a[i] < 0.0, b[i] + 1.0, b[i])"));
}

TEST(Passes, FoldOnlyWhatIsExact) {
  EXPECT_THAT(
      Optimize("map i in 0:n { b[i] = (-(-a[i])*(3.0 - 2) + 0)/4/3 - -c[i] }")
          .text,
      HasSubstr("b[i] = (a[i] + 0.0)*0.25/3.0 + c[i]"));
}

TEST(Passes, HoistUniformTerms) {
  const std::string map = "map i in 0:n { b[i] = pow(3, s)*a[i] }";
  for (const Target target : {Target::kCpu, Target::kCuda}) {
    EXPECT_THAT(Optimize(map, MathMode::kStrict, target).text,
                HasSubstr("b[i] = hoisted*a[i]"));
  }
  EXPECT_THAT(Optimize("while u < 5 { " + map + "; u = u + 1 }").text,
              ::testing::ContainsRegex("pow\\(3.0, s\\)\n}\nwhile"));
}

TEST(Passes, HoistFromTheIndexOfATable) {
  const std::string text =
      Optimize(
          "array table: f64[9]\n"
          "map i in 0:n { b[i] = table[min(max(i64(pow(3, s)*a[i]), 0), 8)] }",
          MathMode::kStrict)
          .text;
  EXPECT_THAT(text, HasSubstr("i64(hoisted*a[i])"));
}

TEST(Passes, SinkACheapKernelOnAGpu) {
  const std::string text =
      "transient k: f64; k = 2*s; map i in 0:n { b[i] = k*a[i] }";
  EXPECT_EQ(Optimize(text, MathMode::kStrict, Target::kCuda).counts.launches,
            1);
}

TEST(Passes, GiveHoistedTermsOneLaunchOnAGpu) {
  const auto launches = [](const std::string& first) {
    return Optimize("map i in 0:n { " + first +
                        " }\n"
                        "map j in 0:m, i in 0:n { h[i, j] += exp(u) }",
                    MathMode::kStrict, Target::kCuda)
        .counts.launches;
  };
  EXPECT_EQ(launches("a[i] += exp(s)"), 3);
  EXPECT_EQ(launches("a[i] += exp(s); u += 0.125"), 4);
}

TEST(Passes, RunATimeLoopInRegisters) {
  const Achieved best = Optimize(R"(for step in 0:m - 8 {
      s = s + u
      map i in 0:n { b[i] = a[i]*exp(c[i]) + s }
      map i in 0:n { a[i] = sin(b[i]) }
    })");
  const std::string loop = best.text.substr(best.text.find("for step"));
  EXPECT_THAT(
      loop.substr(0, loop.find("\n    }")),
      AllOf(HasSubstr("sin("), Not(HasSubstr("[i]")), Not(HasSubstr("exp("))));
}

TEST(Passes, SplitRangesToFuse) {
  const Achieved best = Optimize(R"(transient t: f64[n]
    map i in 0:n { t[i] = exp(a[i]) }
    map i in 1:n - 1 { b[i] = t[i]*a[i] })");
  EXPECT_EQ(best.counts.launches, 1);
  EXPECT_EQ(best.counts.transient_arrays, 0);
}

TEST(Passes, RemoveCopiesAtEitherEnd) {
  const Achieved best = Optimize(R"(transient t: f64[n]; transient w: f64[n]
    map i in 0:n { t[i] = a[n - 1 - i] }
    map i in 0:n { w[i] = 0 }
    map i in 1:n { w[idx[i]] += t[i - 1] }
    map i in 0:n { b[i] = w[i] })");
  EXPECT_EQ(best.counts.launches, 2);
  EXPECT_EQ(best.counts.transient_arrays, 0);
}

TEST(Passes, PromoteAndThenBlock) {
  const Achieved best = Optimize(R"(transient t: f64[n]
    map i in 0:n { t[i] = exp(a[idx[i]]) }
    map i in 0:n, k in 0:m { h[i, k] = t[i]*h[i, k] })");
  EXPECT_THAT(best.text, ::testing::ContainsRegex(
                             "map k.block in .*, i in 0:n.*exp.*for k in"));
  EXPECT_EQ(best.counts.transient_arrays, 0);
}

TEST(Passes, LayOutMapsAndTransientsAsTheArgumentsAre) {
  EXPECT_THAT(Optimize(R"(transient t: f64[n, m]
    map i in 0:n, k in 0:m { t[i, k] = exp(h[i, k]) }
    map i in 1:n, k in 0:m { h[i, k] = t[i - 1, k] })")
                  .text,
              AllOf(HasSubstr("t: f64[n, m] strides [1, n]"),
                    HasSubstr("map k in 0:m, i in 1:n")));
}

TEST(Passes, KeepAMapProvablyIndependent) {
  // Only its outer range shows that the inner map would not write column 0.
  Optimize(
      R"(map i in 0:n, j in 1:m { g[i, j] = exp(a[i]); h[i, j] = g[i, 0] })");
  // It has no points, however its index folds.
  Optimize("map i in 0:n, j in 2:2 { a[1 - 1] = 1 }");
}

TEST(Passes, RecomputeACheapProducerOfAStencil) {
  const std::string consumer = "; map i in 1:n { b[i] = t[i] - t[i - 1] }";
  const std::string start = "transient t: f64[n]; map i in 0:n { t[i] = ";
  EXPECT_EQ(Optimize(start + "a[i]*c[i] }" + consumer).counts.launches, 1);
  EXPECT_EQ(Optimize(start + "pow(a[i], s) }" + consumer).counts.functions, 1);
}

TEST(Passes, KeepAScanStreamingThroughRows) {
  const std::string step = "h[i, k] = h[i, k - 1]*h[i, k]";
  EXPECT_THAT(Optimize("map i in 0:n { for k in 1:m { " + step + " } }").text,
              ::testing::ContainsRegex("map i.block.*for k.*map i in"));
  EXPECT_THAT(Optimize("for k in 1:m { map i in 0:n { " + step + " } }").text,
              ::testing::ContainsRegex("\nfor k.*map i in 0:n"));
}

TEST(Passes, RemoveALongChainOfDeadBranches) {
  std::string locals = "local t0: f64;";
  std::string chain = "t0 = a[i];";
  for (int k = 1; k < 150; ++k) {
    absl::StrAppend(&locals, "local t", k, ": f64;");
    absl::StrAppend(&chain, "if t", k - 1, " > 0 { t", k, " = a[idx[i]] };");
  }
  EXPECT_EQ(Optimize("map i in 0:n {" + locals + chain + "}").counts.launches,
            0);
}

TEST(Passes, KeepLargeLocalArraysApart) {
  const std::string map =
      "map i in 0:n { local w: f64[4096]; w[idx[i]] = a[i]; a[i] = w[i] + 1 };";
  EXPECT_EQ(Optimize(map + map + map).counts.launches, 2);
}

TEST(FastMath, FollowsASensitiveValueThroughArgumentsAndLoops) {
  const Graph graph = Parse(R"(symbol m; array x: f64[1]; array z: f64[1]
    array y: f64[2]
    map i in 0:1 { for k in 0:m { x[i] = x[i]/49 }; y[i] = sqrt(x[i] - 1) }
    y[1] = 1/(1 - z[0]/49))");
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph));
  Sample input(graph, {{"m", 1}});
  input.Set("x", {49});
  input.Set("z", {49.00000000000001});
  EXPECT_TRUE(
      Interpreted(best.graph, input).Matches(Interpreted(graph, input)));
}

TEST(FastMath, TradesDivisionsForProducts) {
  const std::string gate = R"(map i in 0:n {
    local tau: f64
    tau = 1/(2 + exp(a[i]/6))/3
    b[i] = (c[i]/tau)/(-1/tau) - pow(a[i], 3)/tau })";
  EXPECT_EQ(Optimize(gate).counts.divisions, 7);
  const Counts fast = Optimize(gate, MathMode::kFast).counts;
  EXPECT_EQ(fast.divisions, 0);  // A guard sees to it that tau/tau is 1.
  EXPECT_EQ(fast.functions, 1);
}

TEST(FastMath, LeavesAloneWhatDecidesABranchOrAnIndex) {
  // 49*(1/49) is just below 1.
  const Graph graph =
      Parse(R"(array a: f64[1]; array b: f64[3]; transient t: f64
    t = a[0]/49
    for k in 0:1 { b[0] = floor(t); b[1] = select(a[0]/49 >= 1, 1.0, 0.0) }
    b[2] = sqrt(a[0]/49 - 1))");
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph));
  Sample input(graph, {});
  input.Set("a", {49});
  EXPECT_THAT(Interpreted(best.graph, input).Get("b"),
              ::testing::ElementsAre(1, 1, 0));
}

TEST(FastMath, IsFiniteWhereverStrictIs) {
  const Graph graph = Parse(R"(symbol n; array v: f64[n]; array m: f64[n]
    map i in 0:n {
      local alpha: f64; local beta: f64; local tau: f64
      alpha = 0.182*(v[i] + 38)/(1 - exp(-(v[i] + 38)/6))
      beta = 4*exp(-(v[i] + 65)/18)
      tau = 1/(alpha + beta)/2.95
      m[i] = m[i] + (1 - exp(-0.025/tau))*(-(alpha*tau/tau)/(-1/tau) - m[i])
    })");
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph));
  std::vector<double> voltages = {std::numeric_limits<double>::max()};
  for (int exponent = -320; exponent < 308; ++exponent) {
    for (const double sign : {-1.0, 1.0}) {
      voltages.push_back(sign * std::pow(10.0, exponent) - 38);
    }
  }
  Sample input(graph, {{"n", std::ssize(voltages)}});
  input.Set("v", voltages);
  const std::vector<double> strict = Interpreted(graph, input).Get("m");
  const std::vector<double> fast = Interpreted(best.graph, input).Get("m");
  for (size_t i = 0; i < voltages.size(); ++i) {
    if (!std::isfinite(strict[i])) continue;
    EXPECT_TRUE(std::isfinite(fast[i])) << voltages[i];
    // Nearer the pole, strict's own difference has lost the digits.
    if (std::abs(voltages[i] + 38) > 1e-3) {
      EXPECT_NEAR(fast[i], strict[i], 1e-12) << voltages[i];
    }
  }
}

}  // namespace
}  // namespace mechfuse
