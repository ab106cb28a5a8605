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
    if (sizes.empty()) {
      sizes = {
          {{"n", 0}, {"m", 2}}, {{"n", 1}, {"m", 1}}, {{"n", 5}, {"m", 0}}};
    }
    sizes.push_back({{"n", 11}, {"m", 5}});
    // Recomputation, tiles, and plans that a pass objects to, are legal ways
    // around several hazards. They must keep the results too, but the reasons
    // are those of the run without them.
    for (const bool takes_all : {true, false}) {
      if (!takes_all) {
        options.disable.insert(options.disable.end(),
                               {"recomputation", "tile-fusion"});
      }
      options.settings.policy = [takes_all](const Proposal& proposal) {
        return Verdict{takes_all || !proposal.objection};
      };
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
      return entry.pass == pass && entry.reason == reason &&
             entry.outcome == Outcome::kRefused;
    });
  }
  testing::AssertionResult Declined(absl::string_view pass,
                                    Reason reason) const {
    return Reports([&](const ReportEntry& entry) {
      return entry.pass == pass && entry.reason == reason &&
             entry.outcome == Outcome::kDeclined;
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

TEST(Hazards, AConsumerReadsItsNeighbour) {
  const Result result(R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 1:n { b[i] = t[i] - t[i - 1] })");
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kDifferentRanges));
  EXPECT_TRUE(result.Refused("range-splitting", Reason::kRace));
}

TEST(Hazards, AnArrayIsReversedInPlace) {
  const Result result(R"(map i in 0:n { t[i] = a[n - 1 - i] }
    map i in 0:n { a[i] = t[i] })");
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kRace));
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kSourceChanges));
}

TEST(Hazards, EachArrayIsElementwiseOnItsOwn) {
  const Result result(R"(map i in 0:n - 1 { t[i] = a[i] - b[i + 1] }
    map i in 0:n - 1 { a[i] = exp(t[i]); b[i + 1] = 3*t[i] })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_EQ(result.counts().launches, 1);
  EXPECT_FALSE(result.Stores("t"));
}

TEST(Hazards, TheIntermediateIsReadTransposed) {
  EXPECT_TRUE(Result(R"(array y: f64[n, n]; array z: f64[n, n]
    transient w: f64[n, n]
    map i in 0:n, j in 0:n { w[i, j] = exp(y[i, j]) }
    map i in 0:n, j in 0:n { z[i, j] = 2*w[j, i] })")
                  .Refused("map-fusion", Reason::kRace));
}

TEST(Hazards, TheIntermediateIsGathered) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n { b[i] = t[idx[i]] })")
                  .Refused("map-fusion", Reason::kRace));
}

// A transient starts at zero, so it needs no first writer.
TEST(Hazards, SumsAreUnfinished) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[idx[i]] += a[i] }
    map i in 0:n { b[i] = a[i]/t[idx[i]] })")
                  .Refused("map-fusion", Reason::kRace));
}

TEST(Hazards, AConditionalStoreKeepsTheOldValue) {
  const Result result(R"(map i in 0:n { if b[i] < 0 { a[i] = 0 } }
    map i in 0:n { c[i] = a[i] })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_THAT(result.text(), ContainsRegex("= a\\[i\\].*select\\(b"));
}

TEST(Hazards, ALaterStateReadsTheIntermediate) {
  const Result result(R"(
    state { map i in 0:n { t[i] = exp(a[i]) }; map i in 0:n { b[i] = 2*t[i] } }
    state { c[0] = t[3] })",
                      Result::Strict(), kAtLeastTen);
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_TRUE(result.Refused("register-promotion", Reason::kLiveOutside));
  EXPECT_TRUE(result.Stores("t"));
}

TEST(Hazards, AnotherPathLeadsThroughASum) {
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

TEST(Hazards, TheBufferStartsAtAnOffset) {
  const Result result(R"(array y: f64[n, 10]; transient w: f64[n, 10]
    map i in 0:n { for k in 2:10 { w[i, k] = exp(y[i, k]) } }
    map i in 0:n { b[i] = w[i, 5] })");
  EXPECT_THAT(result.text(), HasSubstr("local w: f64[8]"));
  EXPECT_THAT(result.text(), HasSubstr("b[i] = w[3]"));
}

TEST(Hazards, InnerMapsDifferByAColumn) {
  const std::string body = R"(transient w: f64[n, m]
    map i in 0:n {
      map j in 0:m { w[i, j] = 2*p[i, j] }
      map j in 0:m - 1 { p[i, j] = w[i, j] }
    })";
  const Result result(body);
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kDifferentRanges));
  EXPECT_THAT(result.text(), ContainsRegex("j in 0:m \\{.*j in 0:m - 1 \\{"));
}

TEST(Hazards, BothBodiesHaveALocalOfOneName) {
  const Result result(R"(
    map i in 0:n { local e: f64; for k in 0:m { e += p[i, k] }; t[i] = e }
    map i in 0:n { local e: f64; for k in 0:m { e += t[i] }; b[i] = e })");
  EXPECT_TRUE(result.Applied("map-fusion"));
  EXPECT_THAT(result.text(), HasSubstr("local e_1: f64"));
}

// Gathers keep the maps apart, and the last reads the first's result, so each
// test of that pair has 2^40 paths between them.
TEST(Hazards, FortyDiamondsAreSearchedOnce) {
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
TEST(Hazards, TwoTripsOfALoopWriteOneElement) {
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

TEST(Hazards, AnOrderingEdgeIsADependence) {
  EXPECT_TRUE(Result(R"(map i in 0:n - 1 { b[i] = a[i + 1] }
    map i in 0:n - 1 { a[i] = 0 })")
                  .Refused("parallel-map-fusion", Reason::kRace));
}

TEST(Hazards, TwoIndexArraysKeepTheirGathersAndSums) {
  const std::string body = R"(map i in 0:n { b[idx[i]] += 2*a[idx[i]] }
    map i in 0:n { b[other[i]] += 4*a[other[i]] })";
  EXPECT_TRUE(Result(body).Refused("map-fusion", Reason::kSumOrder));
  const Result fast(body, {});
  EXPECT_EQ(fast.counts().launches, 1);
  EXPECT_THAT(fast.text(), HasSubstr("b[idx[i]] += 2.0*a[idx[i]]"));
  EXPECT_THAT(fast.text(), HasSubstr("b[other[i]] += 4.0*a[other[i]]"));
}

TEST(Hazards, TheColumnsBetweenAreNotWritten) {
  const Result result(R"(array y: f64[n, 81]; transient w: f64[n, 81]
    map i in 0:n { w[i, 0] = a[i] }
    map i in 0:n { w[i, 80] = b[i] }
    map i in 0:n, j in 0:81 { y[i, j] = w[i, j] })");
  EXPECT_TRUE(result.Applied("parallel-map-fusion"));
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kPartialCopy));
}

TEST(Hazards, ProducersArePromotedBeforeTheyCouldBeTied) {
  const Result result(R"(array y: f64[n, 3]
    map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n { u[i] = sin(a[i]) }
    map i in 0:n, k in 0:m { p[i, k] = t[i]*p[i, k] }
    map i in 0:n, k in 0:3 { y[i, k] = u[i]*y[i, k] })");
  EXPECT_TRUE(result.Applied("map-promotion"));
  EXPECT_EQ(result.counts().transient_arrays, 0);
}

// Buffer removal.

TEST(Hazards, AStencilInPlaceNeedsItsCopy) {
  const Result result(R"(map i in 0:n { t[i] = a[i] }
    map i in 1:n - 1 { a[i] = t[i - 1] + t[i + 1] })");
  EXPECT_TRUE(result.Refused("copy-removal", Reason::kSourceChanges));
  EXPECT_TRUE(result.Stores("t"));
}

TEST(Hazards, TheOldValueIsLoadedBeforeTheStore) {
  const std::string body = R"(map i in 0:n { t[i] = exp(x[i]); b[i] = 2*a[i] }
    map i in 0:n { a[i] = t[i] })";
  EXPECT_TRUE(Result(body, Only({"copy-removal"}))
                  .Refused("copy-removal", Reason::kSourceChanges));
  EXPECT_FALSE(Result(body).Stores("t"));
}

TEST(Hazards, OnlyPartIsCopied) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(x[i]) }
    map i in 2:6 { a[i] = t[i] })",
                     Result::Strict(), kAtLeastTen)
                  .Refused("copy-removal", Reason::kPartialCopy));
}

TEST(Hazards, ACallWithOverlappingArraysIsRejected) {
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

TEST(Hazards, AnEmptyConsumerWouldSkipTheProducer) {
  const std::string body = R"(map i in 0:n { t[i] = exp(a[i]) }
    map i in 0:n, k in 0:m { p[i, k] = t[i] }
    map i in 0:n { c[i] = t[i] })";
  EXPECT_TRUE(Result(body).Refused("map-promotion", Reason::kLiveOutside));
}

TEST(Hazards, AnUpdateWouldBeRepeated) {
  EXPECT_TRUE(Result(R"(map i in 0:n { t[i] = exp(a[i]); c[i] = c[i] + 1 }
    map i in 0:n, k in 0:m { p[i, k] = t[i] })")
                  .Refused("map-promotion", Reason::kLiveOutside));
}

TEST(Hazards, OneIterationOverwritesWhatTheOthersRead) {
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
TEST(Hazards, BlocksStartAtTheRangeAndTheLastIsClamped) {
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

TEST(Hazards, OnlyTheValueIsHoistedAndNotItsStores) {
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
TEST(Hazards, TheDimensionHidesInAValueAnIndexAndAState) {
  const Result result(R"(array state_: i64[n, m]; array y: f64[n, m, 3]
    array w: f64[3]
    map i in 0:n, k in 0:m {
      p[i, k] = f64(i*k)*r
      for j in 0:3 { y[i, k, j] = w[j] }
      state_[i, k] = state_[i, k]*6364136223846793005 + 1
    })",
                      Blocking("k", 2));
  EXPECT_TRUE(result.Declined("loop-blocking", Reason::kNothingToHoist));
}

TEST(Hazards, ATransientLivesAcrossSteps) {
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

TEST(Hazards, EqualFormulasHaveDifferentValues) {
  const Result result(
      "map i in 0:n { a[i] = exp(c[i]); c[i] = x[i]; b[i] = exp(c[i]) }");
  EXPECT_EQ(result.counts().functions, 2);
  EXPECT_THAT(result.text(), HasSubstr("b[i] = exp(x[i])"));
}

// Without its guard the load is out of bounds, which fails the run.
TEST(Hazards, AGuardedLoadStaysUnderItsGuard) {
  const Result result(R"(map i in 0:n, k in 0:m {
      if idx[i] - 3 >= 0 { p[i, k] = x[idx[i] - 3] }
    })",
                      Blocking("k", 2));
  EXPECT_TRUE(result.Applied("loop-blocking"));
  EXPECT_THAT(result.text(), ContainsRegex("if .* p\\[i, k\\] = x\\["));
}

// State fusion and launch.

TEST(Hazards, NoValueFlowsYetTheOrderMatters) {
  const Result result(R"(state { map i in 0:n - 1 { b[i] = c[i + 1] } }
    state { map i in 0:n - 1 { c[i] = 0 } })");
  EXPECT_TRUE(result.Applied("state-fusion"));
  EXPECT_TRUE(result.Refused("parallel-map-fusion", Reason::kRace));
}

TEST(Hazards, WritesKeepTheirOrder) {
  const Result result(R"(state { map i in 0:6 { a[i] = 1 } }
    state { map i in 4:10 { a[i] = 2 } }
    state { r = 0 }
    state { map i in 0:n { r += x[i] } })",
                      Result::Strict(), kAtLeastTen);
  EXPECT_EQ(result.counts().states, 1);
  EXPECT_THAT(result.text(), ContainsRegex("a\\[i\\] = 1.0.*a\\[i\\] = 2.0"));
  EXPECT_THAT(result.text(), ContainsRegex("r = 0.0.*r \\+= "));
}

TEST(Hazards, AnAssignmentSeparatesTwoStates) {
  const Result result("a[0] = f64(v); edge v = 2; a[1] = f64(v)",
                      Result::Strict(), kAtLeastTen);
  EXPECT_TRUE(result.Refused("state-fusion", Reason::kEdgeAssignment));
}

// Ranges that change.

constexpr absl::string_view kLength = "transient len: i64\n";

// The ranges are equal, but the joined map would write what its bounds read.
TEST(Hazards, AConsumerWritesWhatItsProducersRangeReads) {
  for (const auto& [pass, begin] :
       {std::pair("map-fusion", 0), std::pair("range-splitting", 1)}) {
    const std::string body =
        absl::StrCat(kLength, "map i in 0:n + len - len { t[i] = a[i] }\n",
                     "map i in ", begin, ":n { b[i] = t[i] + 1; len += 1 }");
    EXPECT_TRUE(
        Result(body, Only({pass})).Refused(pass, Reason::kBoundsChange));
  }
}

TEST(Hazards, AProducerSetsItsConsumersRange) {
  OptimizeOptions options = Only({"trivial-map-elimination"});
  options.settings.target = Target::kCuda;
  EXPECT_TRUE(
      Result(absl::StrCat(kLength, "len = n // 2; map i in 0:len { a[i] = 1 }"),
             options)
          .Refused("trivial-map-elimination", Reason::kBoundsChange));
}

TEST(Hazards, TheRangeMovesWithTheStep) {
  EXPECT_TRUE(Result("for k in 0:m { map i in 0:n - k { a[i] = a[i]/2 } }")
                  .Refused("time-blocking", Reason::kBoundsChange));
}

TEST(Hazards, AnInnerRangeDependsOnTheOuterPoint) {
  EXPECT_TRUE(Result("map i in 0:n { map j in 0:min(i, m) { p[i, j] = 1 } }")
                  .Refused("map-collapsing", Reason::kBoundsChange));
}

// Sizes and shapes.

TEST(Hazards, AnIterationTouchesAWholeRow) {
  const Result result(R"(transient w: f64[n, m]
    map i in 0:n {
      for k in 0:m { w[i, k] = exp(p[i, k]) }
      for k in 0:m { q[i, k] = w[i, m - 1 - k] }
    })",
                      Only({"register-promotion"}));
  EXPECT_TRUE(result.Refused("register-promotion", Reason::kNotConstantSize));
}

TEST(Hazards, ALocalArrayWouldKeepTheLastStepsValues) {
  EXPECT_TRUE(Result(R"(for k in 0:m { map i in 0:n {
      local w: f64[3]
      w[idx[i] % 3] += a[i]; a[i] = w[0] + w[1]
    } })")
                  .Refused("time-blocking", Reason::kShape));
}

TEST(Hazards, InnerPointsShareTheOuterMapsLocal) {
  OptimizeOptions options = Only({"map-collapsing"});
  options.settings.target = Target::kCuda;
  EXPECT_TRUE(
      Result("map i in 0:n { local e: f64; map j in 0:m { p[i, j] = e } }",
             options)
          .Refused("map-collapsing", Reason::kShape));
}

// Opaque calls. The runner checks that each call keeps its containers.

TEST(Hazards, NothingEntersOrLeavesACall) {
  const Result result(R"(map i in 0:n {
      t[i] = 2*a[i]
      call f { u[i] = t[i]*1/3 + exp(r); s += 0; x[i] = x[i] }
      b[i] = u[i]
    })",
                      {});
  EXPECT_THAT(
      result.text(),
      ContainsRegex(
          R"(t\[i\] = 2.0\*a\[i\].*call f \{\s+u\[i\] = t\[i\]\*1.0/3.0 \+ exp\(r\)\s+s \+= 0.0\s+x\[i\] = x\[i\]\s+\}\s+b\[i\] = u\[i\])"));
  EXPECT_TRUE(result.Refused("register-promotion", Reason::kOpaqueCall));
}

TEST(Hazards, NoMapPassesACall) {
  const Result result(R"(map i in 0:n { t[i] = a[i] + 1 }
    map i in 0:n { call f { x[i] = 1 } }
    map i in 0:n { b[i] = 2*t[i] })");
  EXPECT_TRUE(result.Refused("map-fusion", Reason::kOpaqueCall));
  EXPECT_EQ(result.counts().launches, 3);
}

TEST(Hazards, ACallStaysThoughItDoesNothing) {
  EXPECT_THAT(Result("call f { }; if 1 < 0 { call g { r = 1 } }").text(),
              ContainsRegex("call f.*call g"));
}

// Folding `m - 0` outside the call alone would leave two unrelated indices.
TEST(Hazards, AnIndexIsSpelledAlikeInAndAroundACall) {
  const Result result(R"(map i in 0:n {
      call f { a[i + m // 99*(m - 0)] = 1 }
      b[i] = a[i + m // 99*(m - 0)]
    })");
  EXPECT_THAT(result.text(), ContainsRegex("m - 0.*m - 0"));
}

}  // namespace
}  // namespace mechfuse
