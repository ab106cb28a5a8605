// The graph's own claims, on random graphs and against brute force.
#include <set>
#include <string>

#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/shrink.h"

namespace mechfuse {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

AssertionResult SurvivesPrintingAndShuffling(const Graph& graph,
                                             uint64_t seed) {
  const absl::StatusOr<Graph> copy = ParseGraph(ToString(graph));
  if (!copy.ok()) return AssertionFailure() << copy.status();
  if (ToString(*copy) != ToString(graph)) {
    return AssertionFailure() << "it reads back as\n" << ToString(*copy);
  }
  for (Sample& ordered : RandomInputs(graph, seed)) {
    Sample shuffled = ordered;
    absl::Status status = Interpret(graph, ordered.arguments());
    status.Update(Interpret(*copy, shuffled.arguments(), {seed}));
    if (!status.ok()) return AssertionFailure() << status;
    if (auto same = shuffled.HasTheBitsOf(ordered); !same) return same;
  }
  return AssertionSuccess();
}

TEST(RandomGraphs, MeanTheSameWhenReadBackAndRunInAnyOrder) {
  for (const uint64_t seed : Seeds(300)) {
    ASSERT_TRUE(HoldsForSeed(seed, static_cast<Numerics>(seed % 3),
                             [&](const Graph& graph) {
                               return SurvivesPrintingAndShuffling(graph, seed);
                             }));
  }
}

TEST(RandomGraphs, UseEveryOperationAndKindOfNode) {
  std::set<Op> ops;
  std::set<size_t> kinds;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    const Graph graph = RandomGraph(seed, Numerics::kAnyOperation);
    ForEachNode(graph.body(), [&](const Node& node) {
      kinds.insert(node.kind.index());
      for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
        ops.insert(graph.exprs()[id].op);
      }
    });
  }
  EXPECT_EQ(std::ssize(ops), kOpCount);
  EXPECT_EQ(kinds.size(), std::variant_size_v<decltype(Node::kind)>);
}

TEST(Shrink, KeepsOnlyWhatTheFaultNeeds) {
  const Graph graph = Parse(R"(symbol n; array a: f64[n]; array b: f64[n]
    map i in 0:n { b[i] = 2*a[i] }
    map i in 0:n { b[i] = 1; a[i] = b[i] + 3*exp(a[i] - b[i]) })");
  const Graph small = Shrink(graph, [](const Graph& part) {
    return ToString(part).find("exp(") != std::string::npos;
  });
  EXPECT_EQ(
      ToString(small),
      ToString(Parse(
          "symbol n; array a: f64[n]; map i in 0:n { a[i] = exp(1.0) }")));
}

}  // namespace
}  // namespace mechfuse
