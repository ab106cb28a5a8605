#include "mechfuse/graph/interpreter.h"

#include <cmath>
#include <set>
#include <vector>

#include "gmock/gmock.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Interpreter, GathersAndScatterAdds) {
  const Graph graph = Parse(R"(
    symbol n, m; array v: f64[n]; array node: i32[m]; array sum: f64[n]
    transient t: f64[n]
    map e in 0:m { t[node[e]] += v[node[e]] }
    map i in 0:n { sum[i] = t[i] })");
  Sample input(graph, {{"n", 3}, {"m", 4}});
  input.Set("v", {1, 10, 100});
  input.Set("node", {2, 0, 2, 2});
  EXPECT_THAT(Interpreted(graph, input).Get("sum"), ElementsAre(1, 0, 300));
}

TEST(Interpreter, FollowsEdgesLoopsAndBranches) {
  const Graph graph = Parse(R"(
    variable x, steps; array out: i64[2]
    edge x = 27
    while x != 1 {
      if x % 2 == 0 { edge x = x // 2 } else { edge x = 3*x + 1 }
      edge steps = steps + 1
    }
    out[0] = steps; out[1] = 0
    for k in 3:6 { out[1] = 10*out[1] + k })");
  EXPECT_THAT(Interpreted(graph, Sample(graph, {})).Get("out"),
              ElementsAre(111, 345));
}

TEST(Interpreter, LoadsBeforeItStoresAndZeroesLocals) {
  const Graph graph = Parse(R"(array a: f64[2]; array b: f64[2]
    map i in 0:2 {
      local s: f64
      s += 1
      tasklet { let old = a[i]; a[i] = b[i] + s; b[i] = old }
    })");
  Sample input(graph, {});
  input.Set("a", {1, 2});
  input.Set("b", {30, 40});
  const Sample result = Interpreted(graph, input);
  EXPECT_THAT(result.Get("a"), ElementsAre(31, 41));
  EXPECT_THAT(result.Get("b"), ElementsAre(1, 2));
}

TEST(Interpreter, DefinesTheCornersOfArithmetic) {
  const Graph graph = Parse(R"(array k: i64[4]; array narrow: i32[1]
    k[0] = 5 // 0; k[1] = -9223372036854775808 // -1; k[2] = i64(nan)
    k[3] = i64(-1e300); narrow[0] = 4294967297)");
  const Sample result = Interpreted(graph, Sample(graph, {}));
  EXPECT_THAT(result.Get("k"), ElementsAre(0, -0x1p63, 0, -0x1p63));
  EXPECT_THAT(result.Get("narrow"), ElementsAre(1));
}

TEST(Interpreter, ShufflingChangesOnlyTheRoundingOfSharedSums) {
  const Graph graph = Parse(R"(
    array a: f64[9]; array b: f64[8]; scalar s: f64
    map i in 0:8 { b[i] = a[i + 1] }
    map i in 0:9 { a[i] = pow(7, f64(i))/3 }
    map i in 0:9 { s += a[i] })");
  const Sample input(graph, {});
  std::set<double> sums;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Sample shuffled = input;
    ASSERT_OK(Interpret(graph, shuffled.arguments(), {.shuffle_seed = seed}));
    EXPECT_TRUE(shuffled.Matches(Interpreted(graph, input), 1e-15));
    sums.insert(shuffled.Get("s")[0]);
  }
  EXPECT_GT(sums.size(), 1);
}

TEST(Interpreter, ReportsAnIndexOutOfBounds) {
  const Graph graph = Parse("array a: f64[3]\nmap i in 0:4 { a[i] = 1 }");
  EXPECT_THAT(MessageOf(Interpret(graph, Sample(graph, {}).arguments())),
              HasSubstr("test:2:16: error: index 3 is out of bounds for 'a'"));
}

TEST(Interpreter, StopsWhenAsked) {
  const std::atomic<bool> stop = true;
  EXPECT_TRUE(absl::IsCancelled(
      Interpret(Parse("while true {}"), Arguments(), {.stop = &stop})));
}

TEST(Dataflow, FindsWhatLiesBetweenNodes) {
  const Graph graph = Parse(R"(
    scalar a: f64; scalar b: f64; scalar c: f64; scalar d: f64
    a = 1; b = a; c = a + b; d = 2)");
  Dataflow dataflow(graph, graph.body()[0].As<State>()->body);
  EXPECT_EQ(dataflow.NodeBetween(0, 2), 1);
  EXPECT_EQ(dataflow.NodeBetween(0, 1), std::nullopt);
  dataflow.Contract(1, 0);
  EXPECT_EQ(dataflow.NodeBetween(1, 2), std::nullopt);
  EXPECT_THAT(dataflow.Order([](size_t node) { return 9 - node; }),
              ElementsAre(3, 1, 2));
}

TEST(Bind, FindsSymbolsFromShapesAndStrides) {
  const Graph graph = Parse(R"(symbol n, step
    array a: f64[n + 1] strides [step]
    map i in 0:n { a[i] = f64(i) })");
  std::vector<double> memory(5, 9);
  ASSERT_OK(Interpret(
      graph, Arguments{{{"a", {&memory[4], DataType::kFloat64, {3}, {-2}}}}}));
  EXPECT_THAT(memory, ElementsAre(9, 9, 1, 9, 0));
}

TEST(Bind, RefusesCallsThatWouldGoWrong) {
  const Graph graph = Parse(R"(symbol n, steps
    array from: f64[n]; array out: f64[n]; array idx: i64[n] unique sorted
    for k in 0:steps { map i in 0:n { out[idx[i]] = from[i] } })");
  Sample sample(graph, {{"n", 3}, {"steps", 1}});
  const auto complaint = [&](const auto& spoil) {
    Arguments arguments = sample.arguments();
    spoil(arguments, arguments.buffers["out"]);
    return MessageOf(Bind(graph, arguments));
  };
  EXPECT_EQ(complaint([](auto&, auto&) {}), "");
  EXPECT_THAT(complaint([](auto& all, auto&) { all.symbols.clear(); }),
              HasSubstr("symbol 'steps'"));
  EXPECT_THAT(complaint([](auto& all, auto&) { all.buffers.erase("idx"); }),
              HasSubstr("'idx' is missing"));
  EXPECT_THAT(complaint([](auto& all, auto& out) { all.buffers["otu"] = out; }),
              HasSubstr("did you mean 'out'?"));
  EXPECT_THAT(
      complaint([](auto& all, auto& out) { all.buffers["from"] = out; }),
      HasSubstr("'from' and 'out' overlap"));
  EXPECT_THAT(complaint([](auto&, auto& out) { out.shape = {2}; }),
              HasSubstr("must have [n] = [3]"));
  EXPECT_THAT(complaint([](auto&, auto& out) { out.strides = {2}; }),
              HasSubstr("has strides [2]"));
  EXPECT_THAT(complaint([](auto&, auto& out) { out.writable = false; }),
              HasSubstr("writable"));
  EXPECT_THAT(complaint([](auto&, auto& out) { out.type = DataType::kInt64; }),
              HasSubstr("must be f64"));
  sample.Set("idx", {0, 1, 1});
  EXPECT_THAT(complaint([](auto&, auto&) {}), HasSubstr("repeats 1"));
  sample.Set("idx", {0, 2, 1});
  EXPECT_THAT(complaint([](auto&, auto&) {}), HasSubstr("falls at index 2"));
}

}  // namespace
}  // namespace mechfuse
