// What a caller's limits do.
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "measure.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr uint64_t kAmple = uint64_t{1} << 50;

Graph Chain() {
  return Parse(R"(symbol n; array a: f64[n]; transient t: f64[n]
    map i in 0:n { t[i] = 2*a[i] }
    map i in 0:n { a[i] = t[i] + 1 })");
}

// A pass that notes that it ran.
Pass Witness(bool& ran, std::optional<Work> bound) {
  Pass pass{"witness", PassKind::kIntrastate, "",
            [&](Graph&, PassContext&) { return ran = true, false; }};
  if (bound) {
    pass.bound = [=](const Census&, const PassSettings&) { return *bound; };
  }
  return pass;
}

TEST(Amount, SaturatesAndThenExceedsEveryLimit) {
  const Amount half = uint64_t{1} << 63;
  EXPECT_EQ((half + (half.value() - 2)).value(), Amount::kSaturated - 1);
  EXPECT_EQ((half + half).value(), Amount::kSaturated);
  EXPECT_EQ((half * 2 * 3 + 1).value(), Amount::kSaturated);
  EXPECT_EQ((half * 0).value(), 0);
  EXPECT_THAT(MessageOf(CheckBudget("x", Work{half * 2},
                                    {.visits = Amount::kSaturated})),
              HasSubstr("more than"));
}

TEST(Limits, NoBoundWrapsOnAHugeCensus) {
  Census huge = TakeCensus(Chain());
  huge.wide_maps = huge.uneven_maps = huge.copies = huge.loops = 1;
  for (int i = 0; i < 70; ++i) huge = huge + huge;
  for (const Pass& pass : BuiltInPasses()) {
    EXPECT_EQ(pass.bound(huge, {}).output.value(), Amount::kSaturated)
        << pass.name;
  }
}

TEST(Limits, EachAdmitsItsBoundAndRefusesMore) {
  const Work bound{kAmple + 1, kAmple + 2, kAmple + 3, kAmple + 4};
  const std::tuple<std::optional<uint64_t> WorkLimits::*, int, const char*>
      cases[] = {{&WorkLimits::visits, 1, "visits"},
                 {&WorkLimits::workspace, 2, "bytes of workspace"},
                 {&WorkLimits::retained, 3, "bytes of retained storage"},
                 {&WorkLimits::output, 4, "units of output"}};
  for (const auto& [limit, excess, unit] : cases) {
    bool ran = false;
    OptimizeOptions options{.extra_passes = {Witness(ran, bound)}};
    options.limits.*limit = kAmple;
    const absl::Status status = AutoOptimize(Chain(), options).status();
    EXPECT_EQ(status, absl::ResourceExhaustedError(absl::StrCat(
                          "witness may take ", kAmple + excess, " ", unit,
                          ", and the limit is ", kAmple)));
    EXPECT_FALSE(ran);
    options.limits.*limit = kAmple + excess;
    EXPECT_OK(AutoOptimize(Chain(), options).status());
    EXPECT_TRUE(ran);
  }
}

TEST(Limits, RefuseAPassWithNoBound) {
  bool ran = false;
  OptimizeOptions options{.extra_passes = {Witness(ran, std::nullopt)}};
  options.limits.output = kAmple;
  EXPECT_THAT(MessageOf(AutoOptimize(Chain(), options)),
              HasSubstr("witness declares no bound"));
  EXPECT_FALSE(ran);
  options.limits = {};
  EXPECT_OK(AutoOptimize(Chain(), options).status());
  EXPECT_TRUE(ran);
}

TEST(Limits, AmpleOnesChangeNothing) {
  OptimizeOptions options;
  options.limits = {kAmple, kAmple, kAmple, kAmple};
  ASSERT_OK_AND_ASSIGN(const Optimized limited, AutoOptimize(Chain(), options));
  EXPECT_EQ(ToString(limited.graph), ToString(AutoOptimize(Chain())->graph));
}

TEST(Limits, MaySkipAPassAndReportIt) {
  const Graph graph = Chain();
  OptimizeOptions options{.passes = {{"map-fusion", "constant-folding"}}};
  options.limits.visits =
      MapFusion().bound(TakeCensus(graph), {}).visits.value() - 1;
  options.skip_over_budget = true;
  ASSERT_OK_AND_ASSIGN(const Optimized result, AutoOptimize(graph, options));
  EXPECT_EQ(ToString(result.graph), ToString(graph));
  ASSERT_EQ(result.report.entries.size(), 1);
  EXPECT_EQ(result.report.entries[0].outcome, Outcome::kSkipped);
  EXPECT_EQ(result.report.entries[0].reason, Reason::kOverBudget);
  EXPECT_THAT(ToString(result.report), HasSubstr("map-fusion may take"));
  EXPECT_EQ(result.report.runs.back().pass, "constant-folding");
}

TEST(Limits, RefuseBeforeTheWorkStarts) {
  const Graph graph = Chain();
  const Mechanism leak = *ParseMechanism(
      "NEURON { SUFFIX leak NONSPECIFIC_CURRENT i } ASSIGNED { v i }\n"
      "BREAKPOINT { i = v + 70 }");
  const Work census = Measure([&] { TakeCensus(graph); });
  const auto refusal = [&](auto step) {
    absl::Status status;
    const Work real = Measure([&] { status = step().status(); });
    EXPECT_EQ(status.code(), absl::StatusCode::kResourceExhausted);
    EXPECT_LE(real.visits.value(), 2 * census.visits.value());
    return MessageOf(status);
  };
  const WorkLimits few = {.visits = 10};
  const WorkLimits brief = {.output = 10};
  EXPECT_THAT(
      refusal([&] { return AutoOptimize(graph, {{.limits = few}}); }),
      ContainsRegex("validation may take [0-9]+ visits, and the limit"));
  EXPECT_THAT(refusal([&] { return AutoOptimize(graph, {{.limits = brief}}); }),
              HasSubstr("copying the graph may take"));
  EXPECT_THAT(refusal([&] { return Lower({leak}, {.limits = brief}); }),
              HasSubstr("lowering may take"));
  EXPECT_THAT(refusal([&] { return Compile(graph, {.limits = brief}); }),
              HasSubstr("generating cpu code may take"));
  EXPECT_THAT(refusal([&] {
                return GenerateSource(
                    graph, {.target = Target::kCuda, .limits = brief});
              }),
              HasSubstr("generating cuda code may take"));
}

}  // namespace
}  // namespace mechfuse
