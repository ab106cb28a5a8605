// In this program, the only back end is CUDA on the first device.
#include "codegen/backends.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {

std::vector<Backend> CompileEverywhere(const Graph& graph) {
  const absl::StatusOr<cuda::Device> gpu = cuda::Device::Open();
  const absl::StatusOr<Program> program =
      gpu.ok() ? CompileForCuda(graph, gpu->architecture()) : gpu.status();
  EXPECT_OK(program.status());
  if (!program.ok()) return {};
  return {{"CUDA", [=](const Arguments& arguments) {
             return program->Run(arguments);
           }}};
}

}  // namespace mechfuse
