// Each graph is compiled once for every back end, so the default batch is small.
// Set MECHFUSE_SEEDS for more.
#include "backends.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/shrink.h"

namespace mechfuse {
namespace {

testing::AssertionResult AgreesEverywhere(const Graph& graph, uint64_t seed) {
  const std::vector<Backend> backends = CompileEverywhere(graph);
  for (const Sample& input : RandomInputs(graph, seed)) {
    const Sample expected = Interpreted(graph, input);
    for (const Backend& backend : backends) {
      Sample actual = input;
      if (const absl::Status status = backend.Run(actual); !status.ok()) {
        return testing::AssertionFailure() << backend.name << ": " << status;
      }
      if (testing::AssertionResult same = actual.Matches(expected); !same) {
        return same << " on " << backend.name;
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(Agreement, OnRandomGraphs) {
  for (const uint64_t seed : Seeds(8)) {
    ASSERT_TRUE(HoldsForSeed(
        seed, Numerics::kCorrectlyRounded,
        [&](const Graph& graph) { return AgreesEverywhere(graph, seed); }));
  }
}

}  // namespace
}  // namespace mechfuse
