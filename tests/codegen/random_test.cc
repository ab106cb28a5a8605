// Each graph is compiled once for every back end, so the default batch is
// small. Set MECHFUSE_SEEDS for more.
#include "backends.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/runtime/cuda/nvrtc.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/shrink.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

testing::AssertionResult AgreesEverywhere(const Graph& graph, uint64_t seed,
                                          double tolerance) {
  const std::vector<Backend> backends = CompileEverywhere(graph);
  for (const Sample& input : RandomInputs(graph, seed)) {
    const Sample expected = Interpreted(graph, input);
    for (const Backend& backend : backends) {
      Sample actual = input;
      if (const absl::Status status = backend.Run(actual); !status.ok()) {
        return testing::AssertionFailure() << backend.name << ": " << status;
      }
      if (testing::AssertionResult same = actual.Matches(expected, tolerance);
          !same) {
        return same << " on " << backend.name;
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(Agreement, OnRandomGraphs) {
  for (const uint64_t seed : Seeds(8)) {
    const bool exact = seed % 4 != 3;
    ASSERT_TRUE(HoldsForSeed(
        seed, exact ? Numerics::kCorrectlyRounded : Numerics::kSmooth,
        [&](const Graph& graph) {
          return AgreesEverywhere(graph, seed, exact ? 0 : kSmoothTolerance);
        }));
  }
}

#ifdef __x86_64__
TEST(Source, CompilesForTheSetsThatThisCpuLacks) {
  for (const InstructionSet set : kInstructionSets) {
    if (HostSupports(set)) continue;
    for (const uint64_t seed : Seeds(3)) {
      const Graph graph = RandomGraph(seed, Numerics::kAnyOperation);
      EXPECT_OK(CompileAndLoad(GenerateCpu(graph, set)->text, CpuFlags(set))
                    .status());
    }
  }
}
#endif

TEST(Source, CompilesWithNvrtc) {
  for (const uint64_t seed : Seeds(3)) {
    const absl::StatusOr<std::string> cubin = CompileToCubin(
        GenerateCuda(RandomGraph(seed, Numerics::kAnyOperation))->text,
        "sm_80");
    if (absl::IsFailedPrecondition(cubin.status())) {
      GTEST_SKIP() << MessageOf(cubin);
    }
    EXPECT_OK(cubin.status()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mechfuse
