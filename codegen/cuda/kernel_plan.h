// How a GPU's threads share the work of a state's map.
//
//   map i grid, k sequential {   a thread for each i, which loops over k
//     local s
//     map j lanes { s += ... }   now a team of a warp's lanes for each i
//   }
//
// Outside the maps on lanes, all of a team do the same work. Each has the
// locals in its own registers, and only the first stores to memory.
#ifndef MECHFUSE_CODEGEN_CUDA_KERNEL_PLAN_H_
#define MECHFUSE_CODEGEN_CUDA_KERNEL_PLAN_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

struct KernelPlan {
  std::vector<size_t> grid_ranges;  // Positions among the map's ranges.
  int team = 1;                     // The lanes for each point of the grid.
  absl::flat_hash_set<const Map*> on_lanes;
  // The locals that are not in registers: those of symbolic size, and arrays
  // that a team fills together.
  std::vector<DataId> workspace;
};

// If the lanes of one nested map could not agree on a local, as when one of
// them sets a scalar, the teams have one lane and nested maps are loops.
KernelPlan PlanKernel(const Graph& graph, const Map& map);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_KERNEL_PLAN_H_
