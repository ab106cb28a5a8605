// Programs on which dataflow optimisers are known to go wrong. Each is run
// before and after, and each test says what must be refused and why, or what
// must be done all the same.
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr absl::string_view kDeclarations = R"(symbol n, m; variable v
  array a: f64[n]; array b: f64[n]; array c: f64[n]; array x: f64[n]
  array idx: i32[n]; array other: i32[n]; scalar r: f64
  array p: f64[n, m]; array q: f64[n, m]
  transient t: f64[n]; transient u: f64[n]; transient s: f64
)";

// The driver's result under a policy that takes every legal plan, so that only
// legality stands between a hazard and a wrong number.
class Result {
 public:
  explicit Result(absl::string_view body, OptimizeOptions options = Strict(),
                  std::vector<SymbolValues> sizes = {})
      : input_(Parse(absl::StrCat(kDeclarations, body))) {
    options.settings.policy = [](const Proposal&) { return Verdict(); };
    if (sizes.empty()) {
      sizes = {
          {{"n", 0}, {"m", 2}}, {{"n", 1}, {"m", 1}}, {{"n", 5}, {"m", 0}}};
    }
    sizes.push_back({{"n", 11}, {"m", 5}});
    // Recomputation is a legal way around several hazards. It must keep the
    // results too, but the reasons are those of the run without it.
    for (const bool recomputes : {true, false}) {
      if (!recomputes) options.disable.emplace_back("recomputation");
      absl::StatusOr<Optimized> result = AutoOptimize(input_, options);
      EXPECT_OK(result.status());
      if (!result.ok()) return;
      best_ = *std::move(result);
      for (const SymbolValues& symbols : sizes) ExpectSameResults(symbols);
    }
  }

  static OptimizeOptions Strict() {
    OptimizeOptions options;
    options.settings.math = MathMode::kStrict;
    return options;
  }

  std::string text() const { return ToString(best_.graph); }
  const Counts& counts() const { return best_.report.after; }
  const Graph& graph() const { return best_.graph; }
  bool Stores(absl::string_view transient) const {
    const std::optional<DataId> id = best_.graph.FindData(transient);
    return id && best_.graph.data(*id).storage == Storage::kTransient;
  }

  testing::AssertionResult Refused(absl::string_view pass,
                                   Reason reason) const {
    return Reports([&](const ReportEntry& entry) {
      return entry.pass == pass && entry.reason == reason;
    });
  }
  testing::AssertionResult Applied(absl::string_view pass) const {
    return Reports([&](const ReportEntry& entry) {
      return entry.pass == pass && entry.outcome == Outcome::kApplied;
    });
  }

 private:
  void ExpectSameResults(const SymbolValues& symbols) const {
    for (const uint64_t seed : {1, 2, 3}) {
      Sample actual(input_, symbols, seed);
      const Sample expected = Interpreted(input_, actual);
      EXPECT_OK(Interpret(best_.graph, actual.arguments(), {seed}));
      EXPECT_TRUE(actual.HasTheBitsOf(expected)) << text();
    }
  }

  template <typename Matches>
  testing::AssertionResult Reports(Matches matches) const {
    return testing::AssertionResult(
               absl::c_any_of(best_.report.entries, matches))
           << ToString(best_.report) << text();
  }

  Graph input_;
  Optimized best_;
};

OptimizeOptions Only(std::vector<std::string> passes) {
  OptimizeOptions options = Result::Strict();
  options.passes = std::move(passes);
  return options;
}

OptimizeOptions Blocking(std::string iterator, int64_t size) {
  OptimizeOptions options =
      Only({"register-promotion", "dead-code-elimination", "loop-blocking"});
  options.settings.blocking_dimension = std::move(iterator);
  options.settings.blocking_size = size;
  return options;
}

const std::vector<SymbolValues> kAtLeastTen = {{{"n", 10}, {"m", 1}}};

// Vertical fusion.

TEST(Hazard01, AConsumerReadsItsNeighbour) {
  const Result result(R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 1:n { b[i] = t[i] - t[i - 1] })");
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kDifferentRanges));
  EXPECT_TRUE(result.Refused("range-splitting", Reason::kRace));
}

TEST(Hazard02, AnArrayIsReversedInPlace) {
  const Result result(R"(map i in 0:n { t[i] = a[n - 1 - i] }
    map i in 0:n { a[i] = t[i] })");
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kRace));
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kSourceChanges));
}

TEST(Hazard03, EachArrayIsElementwiseOnItsOwn) {
  const Result result(R"(map i in 0:n - 1 { t[i] = a[i] - b[i + 1] }
    map i in 0:n - 1 { a[i] = exp(t[i]); b[i + 1] = 3*t[i] })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_EQ(result.counts().launches, 1);
  EXPECT_FALSE(result.Stores("t"));
}

TEST(Hazard04, TheIntermediateIsReadTransposed) {
  EXPECT_TRUE(Result(R"(array y: f64[n, n]; array z: f64[n, n]
    transient w: f64[n, n]
    map i in 0:n, j in 0:n { w[i, j] = exp(y[i, j]) }
    map i in 0:n, j in 0:n { z[i, j] = 2*w[j, i] })")
                  .Refused("map-fusion", Reason::kRace));
}

TEST(Hazard05, TheIntermediateIsGathered) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n { b[i] = t[idx[i]] })")
                  .Refused("map-fusion", Reason::kRace));
}

// A transient starts at zero, so it needs no first writer.
TEST(Hazard06, SumsAreUnfinished) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[idx[i]] += a[i] }
    map i in 0:n { b[i] = a[i]/t[idx[i]] })")
                  .Refused("map-fusion", Reason::kRace));
}

TEST(Hazard07, AConditionalStoreKeepsTheOldValue) {
  const Result result(R"(map i in 0:n { if b[i] < 0 { a[i] = 0 } }
    map i in 0:n { c[i] = a[i] })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_THAT(result.text(), ContainsRegex("= a\\[i\\].*select\\(b"));
}

TEST(Hazard08, ALaterStateReadsTheIntermediate) {
  const Result result(R"(
    state { map i in 0:n { t[i] = exp(a[i]) }; map i in 0:n { b[i] = 2*t[i] } }
    state { c[0] = t[3] })",
                      Result::Strict(), kAtLeastTen);
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_TRUE(result.Refused("register-promotion", Reason::kLiveOutside));
  EXPECT_TRUE(result.Stores("t"));
}

TEST(Hazard09, AnotherPathLeadsThroughASum) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]); u[i] = 2*a[i] }
    map i in 0:n { s += u[i] }
    map i in 0:n { b[i] = t[i]/s })",
                     Only({"parallel-map-fusion", "map-fusion"}))
                  .Refused("map-fusion", Reason::kRace));
  // With a sum that cannot join the producer, the path alone is in the way.
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]); u[i] = 2*a[i] }
    map i in 0:n { s += u[n - 1 - i] }
    map i in 0:n { b[i] = t[i]/s })")
                  .Refused("map-fusion", Reason::kNodeBetween));
}

TEST(Hazard10, TheBufferStartsAtAnOffset) {
  const Result result(R"(array y: f64[n, 10]; transient w: f64[n, 10]
    map i in 0:n { for k in 2:10 { w[i, k] = exp(y[i, k]) } }
    map i in 0:n { b[i] = w[i, 5] })");
  EXPECT_THAT(result.text(), HasSubstr("local w: f64[8]"));
  EXPECT_THAT(result.text(), HasSubstr("b[i] = w[3]"));
}

TEST(Hazard11, InnerMapsDifferByAColumn) {
  const std::string body = R"(transient w: f64[n, m]
    map i in 0:n {
      map j in 0:m { w[i, j] = 2*p[i, j] }
      map j in 0:m - 1 { p[i, j] = w[i, j] }
    })";
  const Result result(body);
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kDifferentRanges));
  EXPECT_THAT(result.text(), ContainsRegex("j in 0:m \\{.*j in 0:m - 1 \\{"));
}

TEST(Hazard12, BothBodiesHaveALocalOfOneName) {
  const Result result(R"(
    map i in 0:n { local e: f64; for k in 0:m { e += p[i, k] }; t[i] = e }
    map i in 0:n { local e: f64; for k in 0:m { e += t[i] }; b[i] = e })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_THAT(result.text(), HasSubstr("local e_1: f64"));
}

// Gathers keep the maps apart, and the last reads the first's result, so each
// test of that pair has 2^40 paths between them.
TEST(Hazard13, FortyDiamondsAreSearchedOnce) {
  std::string declarations = "transient x0: f64[n]\n";
  std::string body = "map i in 0:n { x0[i] = 2*a[i] }\n";
  for (int k = 1; k <= 40; ++k) {
    for (const char* name : {"p", "q", "x"}) {
      absl::StrAppend(&declarations, "transient ", name, k, ": f64[n]\n");
    }
    absl::StrAppend(&body, "map i in 0:n { p", k, "[i] = x", k - 1,
                    "[idx[i]] + 1 }\n", "map i in 0:n { q", k, "[i] = x", k - 1,
                    "[other[i]]/2 }\n");
    absl::StrAppend(&body, "map i in 0:n { x", k, "[i] = p", k, "[idx[i]] - q",
                    k, "[idx[i]] }\n");
  }
  const uint64_t before = VisitsSoFar();
  const Result result(
      declarations + body + "map i in 0:n { b[i] = x0[i] + x40[idx[i]] }",
      Only({"map-fusion"}));
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kNodeBetween));
  EXPECT_LT(VisitsSoFar() - before, 1'000'000);
}

// No pass makes a map of a loop, but blocking moves one; nor can it be written
// as a map.
TEST(Hazard14, TwoTripsOfALoopWriteOneElement) {
  const std::string stores = "{ a[i + 1] = b[i]; a[i] = c[i] }";
  EXPECT_THAT(Result("for i in 0:n - 1 " + stores).text(),
              HasSubstr("for i in 0:n - 1"));
  EXPECT_TRUE(Result("for k in 0:m { map i in 0:n - m { a[i + k] = b[i] } }")
                  .Refused("time-blocking", Reason::kRace));
  EXPECT_THAT(MessageOf(ParseGraph(absl::StrCat("mechfuse 1;", kDeclarations,
                                                "map i in 0:n - 1 ", stores))),
              HasSubstr("(rule 8)"));
}

// Horizontal fusion.

TEST(Hazard15, AnOrderingEdgeIsADependence) {
  EXPECT_TRUE(Result(R"(map i in 0:n - 1 { b[i] = a[i + 1] }
    map i in 0:n - 1 { a[i] = 0 })")
                  .Refused("parallel-map-fusion", Reason::kRace));
}

TEST(Hazard16, TwoIndexArraysKeepTheirGathersAndSums) {
  const std::string body = R"(map i in 0:n { b[idx[i]] += 2*a[idx[i]] }
    map i in 0:n { b[other[i]] += 4*a[other[i]] })";
  EXPECT_TRUE(Result(body).Refused("map-fusion", Reason::kSumOrder));
  const Result fast(body, {});
  EXPECT_EQ(fast.counts().launches, 1);
  EXPECT_THAT(fast.text(), HasSubstr("b[idx[i]] += 2.0*a[idx[i]]"));
  EXPECT_THAT(fast.text(), HasSubstr("b[other[i]] += 4.0*a[other[i]]"));
}

TEST(Hazard17, TheColumnsBetweenAreNotWritten) {
  const Result result(R"(array y: f64[n, 81]; transient w: f64[n, 81]
    map i in 0:n { w[i, 0] = a[i] }
    map i in 0:n { w[i, 80] = b[i] }
    map i in 0:n, j in 0:81 { y[i, j] = w[i, j] })");
  EXPECT_TRUE(result.Applied("parallel-map-fusion"));
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kPartialCopy));
}

TEST(Hazard18, ProducersArePromotedBeforeTheyCouldBeTied) {
  const Result result(R"(array y: f64[n, 3]
    map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n { u[i] = sin(a[i]) }
    map i in 0:n, k in 0:m { p[i, k] = t[i]*p[i, k] }
    map i in 0:n, k in 0:3 { y[i, k] = u[i]*y[i, k] })");
  EXPECT_TRUE(result.Applied("map-promotion"));
  EXPECT_EQ(result.counts().transient_arrays, 0);
}

// Buffer removal.

TEST(Hazard19, AStencilInPlaceNeedsItsCopy) {
  const Result result(R"(map i in 0:n { t[i] = a[i] }
    map i in 1:n - 1 { a[i] = t[i - 1] + t[i + 1] })");
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kSourceChanges));
  EXPECT_TRUE(result.Stores("t"));
}

TEST(Hazard20, TheOldValueIsLoadedBeforeTheStore) {
  const std::string body = R"(map i in 0:n { t[i] = exp(x[i]); b[i] = 2*a[i] }
    map i in 0:n { a[i] = t[i] })";
  EXPECT_TRUE(Result(body, Only({"copy-removal"}))
                  .Refused("copy-removal", Reason::kSourceChanges));
  EXPECT_FALSE(Result(body).Stores("t"));
}

TEST(Hazard21, OnlyPartIsCopied) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(x[i]) }
    map i in 2:6 { a[i] = t[i] })",
                     Result::Strict(), kAtLeastTen)
                  .Refused("copy-removal", Reason::kPartialCopy));
}

TEST(Hazard22, ACallWithOverlappingArraysIsRejected) {
  const Result result(R"(map i in 0:n - 1 { t[i] = a[i + 1] }
    map i in 0:n - 1 { b[i] = t[i] })");
  EXPECT_FALSE(result.Stores("t"));
  Sample sample(result.graph(), {{"n", 4}, {"m", 1}});
  Arguments arguments = sample.arguments();
  arguments.buffers["b"] = arguments.buffers["a"];
  EXPECT_THAT(MessageOf(Interpret(result.graph(), arguments)),
              HasSubstr("'a' and 'b' overlap"));
}

// Map promotion.

TEST(Hazard23, AnEmptyConsumerWouldSkipTheProducer) {
  const std::string body = R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n, k in 0:m { p[i, k] = t[i] }
    map i in 0:n { c[i] = t[i] })";
  EXPECT_TRUE(Result(body).Refused("map-promotion", Reason::kLiveOutside));
}

TEST(Hazard24, AnUpdateWouldBeRepeated) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]); c[i] = c[i] + 1 }
    map i in 0:n, k in 0:m { p[i, k] = t[i] })")
                  .Refused("map-promotion", Reason::kLiveOutside));
}

TEST(Hazard25, OneIterationOverwritesWhatTheOthersRead) {
  OptimizeOptions options = Result::Strict();
  options.settings.target = Target::kCuda;
  const Result result(R"(map z in 0:1 { s = a[0] }
    map i in 0:n { a[i] = a[i]/s })",
                      options, kAtLeastTen);
  EXPECT_TRUE(result.Refused("trivial-map-elimination", Reason::kRace));
  EXPECT_EQ(result.counts().launches, 2);
}

// Blocking and register promotion.

// A sum shows a point that runs twice, as well as one that is left out.
TEST(Hazard26, BlocksStartAtTheRangeAndTheLastIsClamped) {
  for (const Target target : {Target::kCpu, Target::kCuda}) {
    OptimizeOptions options = Blocking("k", 10);
    options.settings.target = target;
    std::vector<SymbolValues> sizes;
    for (const int64_t m : {80, 13, 7, 3, 0}) {
      sizes.push_back({{"n", 2}, {"m", m}});
    }
    EXPECT_TRUE(
        Result("map i in 0:n, k in 3:m { p[i, k] += exp(a[i])*q[i, k] }",
               options, sizes)
            .Applied("loop-blocking"));
  }
}

TEST(Hazard27, OnlyTheValueIsHoistedAndNotItsStores) {
  const Result result(R"(map i in 0:n, k in 0:m {
      local e: f64
      e = 2*a[i]; p[i, k] = e; c[i] += e
    })",
                      Blocking("k", 2));
  EXPECT_TRUE(result.Applied("loop-blocking"));
  EXPECT_THAT(result.text(),
              ContainsRegex("hoisted = 2.0\\*a\\[i\\].*k in .*c\\[i\\] \\+= "));
}

// Operations have no effects. The nearest thing to random() is a generator
// whose state each point advances, as lowering writes it.
TEST(Hazard28, TheDimensionHidesInAValueAnIndexAndAState) {
  const Result result(R"(array state_: i64[n, m]; array y: f64[n, m, 3]
    array w: f64[3]
    map i in 0:n, k in 0:m {
      p[i, k] = f64(i*k)*r
      for j in 0:3 { y[i, k, j] = w[j] }
      state_[i, k] = state_[i, k]*6364136223846793005 + 1
    })",
                      Blocking("k", 2));
  EXPECT_TRUE(result.Refused("loop-blocking", Reason::kNothingToHoist));
}

TEST(Hazard29, ATransientLivesAcrossSteps) {
  const std::string body = R"(map i in 0:n { t[i] = a[i] }
    for step in 0:m {
      state { map i in 0:n { b[i] = t[i] } }
      state { map i in 0:n { t[i] = sin(b[i]) } }
    })";
  OptimizeOptions unblocked = Result::Strict();
  unblocked.disable = {"time-blocking"};
  const Result result(body, unblocked);
  EXPECT_TRUE(result.Refused("register-promotion", Reason::kLiveOutside));
  EXPECT_TRUE(result.Stores("t"));
  // Once all of a point's steps run together, a register does hold it.
  EXPECT_FALSE(Result(body).Stores("t"));
}

TEST(Hazard30, EqualFormulasHaveDifferentValues) {
  const Result result(
      "map i in 0:n { a[i] = exp(c[i]); c[i] = x[i]; b[i] = exp(c[i]) }");
  EXPECT_EQ(result.counts().functions, 2);
  EXPECT_THAT(result.text(), HasSubstr("b[i] = exp(x[i])"));
}

// Without its guard the load is out of bounds, which fails the run.
TEST(Hazard31, AGuardedLoadStaysUnderItsGuard) {
  const Result result(R"(map i in 0:n, k in 0:m {
      if idx[i] - 3 >= 0 { p[i, k] = x[idx[i] - 3] }
    })",
                      Blocking("k", 2));
  EXPECT_TRUE(result.Applied("loop-blocking"));
  EXPECT_THAT(result.text(), ContainsRegex("if .* p\\[i, k\\] = x\\["));
}

// State fusion and launch.

TEST(Hazard32, NoValueFlowsYetTheOrderMatters) {
  const Result result(R"(state { map i in 0:n - 1 { b[i] = c[i + 1] } }
    state { map i in 0:n - 1 { c[i] = 0 } })");
  EXPECT_TRUE(result.Applied("state-fusion"));
  EXPECT_TRUE(result.Refused("parallel-map-fusion", Reason::kRace));
}

TEST(Hazard33, WritesKeepTheirOrder) {
  const Result result(R"(state { map i in 0:6 { a[i] = 1 } }
    state { map i in 4:10 { a[i] = 2 } }
    state { r = 0 }
    state { map i in 0:n { r += x[i] } })",
                      Result::Strict(), kAtLeastTen);
  EXPECT_EQ(result.counts().states, 1);
  EXPECT_THAT(result.text(), ContainsRegex("a\\[i\\] = 1.0.*a\\[i\\] = 2.0"));
  EXPECT_THAT(result.text(), ContainsRegex("r = 0.0.*r \\+= "));
}

TEST(Hazard34, AnAssignmentSeparatesTwoStates) {
  const Result result("a[0] = f64(v); edge v = 2; a[1] = f64(v)",
                      Result::Strict(), kAtLeastTen);
  EXPECT_TRUE(result.Refused("state-fusion", Reason::kEdgeAssignment));
}

// Hazard 35, the limits of a grid, is in tests/codegen/grid_test.cc.

}  // namespace
}  // namespace mechfuse
