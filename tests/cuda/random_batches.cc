#include "random_batches.h"

#include "absl/strings/str_cat.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/join.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {

void ExpectAgreementOnBatch(uint64_t seed) {
  constexpr uint64_t kBatch = 10;
  ASSERT_OK_AND_ASSIGN(const cuda::Device device, cuda::Device::Open());
  SCOPED_TRACE(absl::StrCat("seed ", seed));
  const bool exact = seed % 3 != 2;
  OptimizeOptions options;
  options.settings.target = Target::kCuda;
  options.settings.math = exact ? MathMode::kStrict : MathMode::kFast;
  Graph whole;
  for (uint64_t i = 0; i < kBatch; ++i) {
    Graph graph =
        RandomGraph(kBatch * seed + i,
                    exact ? Numerics::kCorrectlyRounded : Numerics::kSmooth);
    if (i % 2 == 0) graph = AutoOptimize(graph, options).value().graph;
    AppendGraph(whole, graph, absl::StrCat("g", i, "."));
  }
  ASSERT_OK_AND_ASSIGN(
      const Program program,
      Compile(whole, {.target = Target::kCuda,
                      .cuda_architectures = {device.architecture()},
                      .block_size_x = 32 * (1 + seed % 4),
                      .tiling_factor = static_cast<int>(1 + seed / 2 % 3)}));
  for (const Sample& input : RandomInputs(whole, seed)) {
    Sample actual = input;
    ASSERT_OK(program.Run(actual.arguments()));
    ASSERT_TRUE(actual.Matches(Interpreted(whole, input),
                               exact ? 0 : kSmoothTolerance));
  }
}

}  // namespace mechfuse
