#include "mechfuse/transforms/runner.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "gmock/gmock.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/page/drawing.h"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

Graph Chain() {
  return Parse(
      R"(symbol n; array a: f64[n]; array b: f64[n]; transient t: f64[n]
    map i in 0:n as first { t[i] = exp(a[i]) }
    map i in 0:n as second { b[i] = 2*t[i] })");
}

OptimizeOptions WithPass(PassKind kind, void (*edit)(Graph&)) {
  OptimizeOptions options;
  options.extra_passes = {
      {"mine", kind, "", [edit](Graph& graph, PassContext&) {
         edit(graph);
         return true;
       }}};
  return options;
}

Store& LastStore(Graph& graph) {
  Store* last = nullptr;
  ForEachNode(graph.body(), [&](Node& node) {
    if (auto* tasklet = node.As<Tasklet>()) last = &tasklet->stores.back();
  });
  return *last;
}

TEST(Runner, NamesThePassThatBreaksARule) {
  EXPECT_THAT(
      MessageOf(AutoOptimize(Chain(), WithPass(PassKind::kIntrastate,
                                               [](Graph& g) {
                                                 LastStore(g).target.indices = {
                                                     g.exprs().Int(0)};
                                               }))),
      AllOf(HasSubstr("after mine: "), HasSubstr("(rule 8)")));
}

TEST(Runner, KeepsTheKindsOfPassesApart) {
  EXPECT_THAT(
      MessageOf(AutoOptimize(
          Chain(), WithPass(PassKind::kIntrastate,
                            [](Graph& g) { g.body().push_back({State{}}); }))),
      AllOf(HasSubstr("after mine: "), HasSubstr("(rule 9)")));
  Pipeline mixed;
  mixed.rounds = {{{"all", BuiltInPasses()}}};
  EXPECT_THAT(MessageOf(RunPipeline(Chain(), mixed)), HasSubstr("(rule 9)"));
}

TEST(Runner, FailsWhenPassesNeverSettle) {
  EXPECT_THAT(MessageOf(AutoOptimize(
                  Chain(), WithPass(PassKind::kIntrastate, [](Graph&) {}))),
              AllOf(HasSubstr("after mine: "), HasSubstr("(rule 10)")));
}

TEST(Runner, CheckingModeNamesThePassThatChangesResults) {
  const Graph graph = Chain();
  Sample input(graph, {{"n", 5}});
  const Sample untouched = input;
  OptimizeOptions options = WithPass(PassKind::kIntrastate, [](Graph& g) {
    ExprId& value = LastStore(g).value;
    value = g.exprs().Make(Op::kMul, {value, g.exprs().Real(1 + 1e-8)});
  });
  options.check = input.arguments();
  EXPECT_THAT(MessageOf(AutoOptimize(graph, options)),
              HasSubstr("after mine: the results changed"));
  options.disable = {"mine"};
  EXPECT_OK(AutoOptimize(graph, options).status());
  EXPECT_TRUE(input.Matches(untouched));
}

TEST(Runner, CheckingModeNamesAPassThatHidesItsChange) {
  const Graph graph = Chain();
  Sample input(graph, {{"n", 5}});
  OptimizeOptions options;
  options.extra_passes = {
      {"mine", PassKind::kIntrastate, "", [](Graph& g, PassContext&) {
         LastStore(g).value = g.exprs().Real(1);
         return false;
       }}};
  options.check = input.arguments();
  EXPECT_THAT(
      MessageOf(AutoOptimize(graph, options)),
      HasSubstr("after mine: the pass changed the graph but returned false"));
}

TEST(Runner, NamesThePassThatChangesACall) {
  const Graph graph = Parse("scalar x: f64; scalar y: f64; call f { y = x }");
  const auto fault = [&](void (*edit)(Graph&)) {
    return MessageOf(
        AutoOptimize(graph, WithPass(PassKind::kInterstate, edit)));
  };
  EXPECT_THAT(fault([](Graph& g) { LastStore(g).value = g.exprs().Real(1); }),
              HasSubstr("after mine: the opaque calls changed from [call f "
                        "(loads x, stores y)] to [call f (stores y)]"));
  EXPECT_THAT(fault([](Graph& g) { g.body().clear(); }), HasSubstr("to []"));
}

TEST(Runner, DumpsReadBackAndReplaceOnlyAnEarlierDump) {
  OptimizeOptions options;
  options.dump = {fs::path(testing::TempDir()) / "mechfuse dumps", false, true,
                  true};
  const fs::path& folder = options.dump.folder;
  fs::remove_all(folder);
  ASSERT_OK(AutoOptimize(Chain(), options).status());
  std::ofstream(folder / "999-mine.sdfg") << "not from a dump";
  options.dump = {folder, /*only_changes=*/true};
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(Chain(), options));
  EXPECT_TRUE(fs::remove(folder / "999-mine.sdfg"));
  EXPECT_TRUE(fs::remove(folder / "passes.html"));

  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::sort(files.begin(), files.end());
  EXPECT_EQ(std::ssize(files),
            1 + std::count_if(best.report.runs.begin(), best.report.runs.end(),
                              [](const PassRun& run) { return run.changed; }));
  std::stringstream text;
  text << std::ifstream(files.back()).rdbuf();
  ASSERT_OK_AND_ASSIGN(const Graph last, ParseGraph(text.str()));
  EXPECT_EQ(ToString(last), ToString(best.graph));
  fs::remove_all(folder);
}

TEST(Driver, RunsOnlyTheNamedPasses) {
  OptimizeOptions options;
  options.passes = {"map-fusion"};
  ASSERT_OK_AND_ASSIGN(const Optimized fused, AutoOptimize(Chain(), options));
  EXPECT_EQ(fused.report.after.launches, 1);
  EXPECT_EQ(fused.report.after.transient_arrays, 1);
  options.passes = {"map-fsuion"};
  EXPECT_THAT(MessageOf(AutoOptimize(Chain(), options)),
              HasSubstr("did you mean 'map-fusion'?"));
}

TEST(Driver, ReportsAVetoWithItsReasonAndLines) {
  OptimizeOptions options;
  options.settings.policy = [](const Proposal& proposal) {
    return proposal.pass == "map-fusion" ? Verdict{false, "not today"}
                                         : DefaultPolicy(proposal);
  };
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(Chain(), options));
  EXPECT_EQ(best.report.after.launches, 2);
  EXPECT_THAT(ToString(best.report),
              HasSubstr("declined: fuse map second into map first: not today "
                        "[test:2, test:3]"));
  EXPECT_THAT(ToJson(best.report), HasSubstr(R"("outcome": "declined")"));
}

TEST(Report, LeadsWithChangesAndFoldsWhatRepeats) {
  const Graph graph = Parse(R"(symbol n; array a: f64[n, n, n]
    map i in 0:n, j in 0:n, k in 0:n { a[i, j, k] = 3*a[i, j, k] + 1 })");
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph));
  // Contraction runs after loop blocking.
  EXPECT_THAT(
      ToString(best.report),
      ::testing::ContainsRegex(
          "contraction: 1 applied.*Not applied.*loop-blocking: 3 declined\n"
          "  declined: block 'i'[^\n]*\n  and 2 more declined likewise\n$"));
  EXPECT_THAT(Summary(best.report),
              ::testing::EndsWith(
                  "contraction: 1 applied\nloop-blocking: 3 declined\n"));
  EXPECT_THAT(ToJson(best.report), HasSubstr("block 'k'"));
}

TEST(Page, ShowsCallsAndUnlikelyBranches) {
  const std::string drawing = ToSvg(Parse(R"(symbol n; array a: f64[n]
    call outer { map i in 0:n {
      call inner { a[i] = 1 }
      if a[i] > 0 unlikely { a[i] = 2 }
    } })"));
  EXPECT_THAT(drawing, AllOf(HasSubstr("call outer"), HasSubstr("call inner"),
                             HasSubstr("0.0 unlikely")));
}

TEST(Driver, TellsNamesakesApart) {
  const auto report = [](absl::string_view separator) {
    OptimizeOptions options;
    options.passes = {"map-fusion"};
    const Graph graph = Parse(
        absl::StrCat("symbol n; array a: f64[n]; array b: f64[n]\n"
                     "map i in 1:n as step { a[i] = 1 }",
                     separator, "map i in 1:n as step { b[i] = a[i - 1] }"));
    return ToString(AutoOptimize(graph, options).value().report);
  };
  EXPECT_THAT(
      report("\n"),
      HasSubstr("cannot fuse map step (line 3) into map step (line 2): "));
  EXPECT_THAT(
      report("; "),
      HasSubstr(
          "cannot fuse map step (the later) into map step (the earlier): "));
}

TEST(Driver, FollowsThePolicysRankAmongRivalPlans) {
  // `last` can join either producer, but they cannot join each other.
  const Graph graph = Parse(R"(symbol n; array a: f64[n]; array b: f64[n]
    array c: f64[n]; array d: f64[n]
    map i in 0:n as left { a[i] = 1 }
    map i in 0:n as right { b[i] = 2 }
    map i in 0:n as last { c[i] = a[i] + b[i] })");
  for (const std::string favourite : {"left", "right"}) {
    OptimizeOptions options;
    options.passes = {"map-fusion"};
    options.settings.policy = [&](const Proposal& proposal) {
      const auto mentions = [&](const std::string& word) {
        return proposal.description.find(word) != std::string::npos;
      };
      return Verdict{!mentions("fused"), "", mentions(favourite) ? 1.0 : 0.0};
    };
    ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph, options));
    EXPECT_THAT(ToString(best.graph), HasSubstr("as " + favourite + ", last"));
  }
}

TEST(Driver, PassesOnAPolicysError) {
  OptimizeOptions options;
  options.settings.policy = [](const Proposal&) {
    return absl::AbortedError("no");
  };
  EXPECT_EQ(AutoOptimize(Chain(), options).status(), absl::AbortedError("no"));
}

TEST(Driver, DeclinesAFusionThatWouldSpillOnAGpu) {
  std::ostringstream declarations;
  std::ostringstream producer;
  std::ostringstream consumer;
  for (int k = 0; k < 200; ++k) {
    declarations << "array x" << k << ": f64[n];";
    producer << "x" << k << "[i] = exp(a[i] + " << k << ");";
    consumer << "a[i] = a[i]*x" << k << "[i];";
  }
  const Graph graph = Parse("symbol n; array a: f64[n];" + declarations.str() +
                            "map i in 0:n {" + producer.str() +
                            "}; map i in 0:n {" + consumer.str() + "}");
  OptimizeOptions options;
  ASSERT_OK_AND_ASSIGN(const Optimized cpu, AutoOptimize(graph, options));
  EXPECT_EQ(cpu.report.after.launches, 1);
  options.settings.target = Target::kCuda;
  ASSERT_OK_AND_ASSIGN(const Optimized gpu, AutoOptimize(graph, options));
  EXPECT_EQ(gpu.report.after.launches, 2);
  EXPECT_THAT(ToString(gpu.report), HasSubstr("live values would spill"));
}

TEST(Policy, WeighsAGpusOccupancyAgainstWhatAFusionSaves) {
  const auto verdict = [](double bytes, double live_values) {
    return DefaultPolicy({.before = {400, 400, 20, 2},
                          .after = {bytes, 400, live_values, 1},
                          .target = Target::kCuda});
  };
  EXPECT_TRUE(verdict(380, 39).accept);
  EXPECT_FALSE(verdict(380, 80).accept);
  EXPECT_THAT(verdict(380, 80).reason, HasSubstr("230 registers and 8 warps"));
  EXPECT_TRUE(verdict(100, 80).accept);
}

TEST(Driver, FoldsBoundConstantsAndThenRefusesOtherValues) {
  const Graph graph = Parse(R"(symbol n; scalar q: f64; array a: f64[n]
    map i in 0:n { a[i] = pow(3, q)*a[i] })");
  OptimizeOptions options;
  options.settings.constants = {{"q", 2}, {"n", 4}};
  ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph, options));
  const std::string text = ToString(best.graph);
  EXPECT_THAT(text, AllOf(HasSubstr("9.0*a[i]"), HasSubstr("i in 0:4")));
  ASSERT_OK_AND_ASSIGN(const Graph stored, ParseGraph(text));
  ASSERT_OK_AND_ASSIGN(const Optimized again, AutoOptimize(stored, options));
  EXPECT_EQ(ToString(again.graph), text);

  Sample input(graph, {{"n", 4}});
  input.Set("q", {2});
  EXPECT_TRUE(Interpreted(stored, input).Matches(Interpreted(graph, input)));
  input.Set("q", {3});
  EXPECT_THAT(MessageOf(Interpret(stored, input.arguments())),
              HasSubstr("'q' is bound to 2.0"));
  EXPECT_THAT(
      MessageOf(Interpret(stored, Sample(graph, {{"n", 5}}).arguments())),
      HasSubstr("'n' is bound to 4"));
  options.settings.constants = {{"a", 1}};
  EXPECT_THAT(MessageOf(AutoOptimize(graph, options)), HasSubstr("writes it"));
}

}  // namespace
}  // namespace mechfuse
