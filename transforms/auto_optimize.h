// The driver: all built-in passes, in the order of adr/0003.
//
//   MF_ASSIGN_OR_RETURN(const Optimized best, AutoOptimize(graph));
//   std::cout << ToString(best.report);
#ifndef MECHFUSE_TRANSFORMS_AUTO_OPTIMIZE_H_
#define MECHFUSE_TRANSFORMS_AUTO_OPTIMIZE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"
#include "mechfuse/transforms/runner.h"

namespace mechfuse {

struct OptimizeOptions : RunnerOptions {
  // If set, runs just these, once each and in this order.
  std::optional<std::vector<std::string>> passes;
  std::vector<std::string> disable;
  // The caller's own. They join the first round after the built-in passes,
  // and `passes` and `disable` may name them.
  std::vector<Pass> extra_passes;
};

// The result computes what `graph` does, and carries the target of `options`.
absl::StatusOr<Optimized> AutoOptimize(const Graph& graph,
                                       const OptimizeOptions& options = {});

// What AutoOptimize runs, for callers who rearrange it for RunPipeline.
Pipeline DefaultPipeline();

// Each built-in pass once, in the order of its first run.
std::vector<Pass> BuiltInPasses();

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_AUTO_OPTIMIZE_H_
