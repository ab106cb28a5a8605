// Follows a graph's control flow on the host, and launches a kernel for each
// node of each state on the way. So running CUDA needs no host compiler.
#ifndef MECHFUSE_RUNTIME_CUDA_CONTROL_FLOW_H_
#define MECHFUSE_RUNTIME_CUDA_CONTROL_FLOW_H_

#include <atomic>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/runtime/compiled_graph.h"
#include "mechfuse/runtime/cuda/module.h"

namespace mechfuse::cuda {

struct RunContext {
  const CompiledGraph& program;
  const Module& module;
  Workspace& workspace;
  const std::vector<Address>& data;  // By Index(id), as are the next two.
  const std::vector<Layout>& layouts;
  std::vector<int64_t> symbols;
  const std::atomic<bool>* stop;  // May be null.
};

// Has the errors of Interpret, and those of the driver. The stream may still be
// at work when it returns.
absl::Status RunControlFlow(RunContext context);

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_CONTROL_FLOW_H_
