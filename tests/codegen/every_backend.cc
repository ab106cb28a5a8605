// In this program, the back ends are each of this CPU's instruction sets, and
// CUDA on the test double.
#include <cstdlib>

#include "backends.h"
#include "cuda_double/user.h"
#include "mechfuse/runtime/cuda/driver_api.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

// Keeps the tests' programs out of the user's cache.
[[maybe_unused]] const int kCacheIsSet =
    setenv("MECHFUSE_CACHE_DIR", TEST_CACHE_DIR, /*replace=*/0);

// The double's grids are small, so that threads stride along every axis.
void UseSmallGrids() {
  CudaDoubleSetAttribute(cuda::kMaxGridX, 3);
  CudaDoubleSetAttribute(cuda::kMaxGridY, 2);
  CudaDoubleSetAttribute(cuda::kMaxGridZ, 2);
}

absl::StatusOr<Backend> CompileForEmulation(const Graph& graph) {
  const UsingCudaDouble to_compile;
  MF_ASSIGN_OR_RETURN(const Program program, CompileForCuda(graph, "sm_90"));
  return Backend{"emulated CUDA", [=](const Arguments& arguments) {
                   const UsingCudaDouble to_run;
                   UseSmallGrids();
                   return program.Run(arguments);
                 }};
}

}  // namespace

std::vector<Backend> CompileEverywhere(const Graph& graph) {
  std::vector<Backend> backends;
  for (const InstructionSet set : kInstructionSets) {
    if (!HostSupports(set)) continue;
    const absl::StatusOr<Program> program =
        Compile(graph, {.target = Target::kCpu, .instruction_set = set});
    EXPECT_OK(program.status());
    if (!program.ok()) continue;
    backends.push_back(
        {std::string(Name(set)),
         [=](const Arguments& arguments) { return program->Run(arguments); }});
  }
  const absl::StatusOr<Backend> emulated = CompileForEmulation(graph);
  EXPECT_OK(emulated.status());
  if (emulated.ok()) backends.push_back(*emulated);
  return backends;
}

}  // namespace mechfuse
