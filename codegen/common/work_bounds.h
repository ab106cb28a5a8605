// Bounds on the work of generating code (adr/0007).
#ifndef MECHFUSE_CODEGEN_COMMON_WORK_BOUNDS_H_
#define MECHFUSE_CODEGEN_COMMON_WORK_BOUNDS_H_

#include "absl/status/status.h"
#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// GenerateCpu for any instruction set, or GenerateCuda.
Work WorkOfGeneration(const Census& census, Target target);

// Whether `limits` admit validating `graph`, and both of the above.
absl::Status CheckGenerationBudget(const Graph& graph, Target target,
                                   const WorkLimits& limits);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_WORK_BOUNDS_H_
