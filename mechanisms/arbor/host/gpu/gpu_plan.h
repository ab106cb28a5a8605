// Decides which launches each hook of each mechanism makes.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_PLAN_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_PLAN_H_

#include <array>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_launch.h"
#include "mechfuse/mechanisms/arbor/host/grouping.h"

namespace mechfuse::arbor {

// One mechanism's, by hook.
using Launches = std::array<std::vector<GpuLaunch>, kHooks>;

// Those that a mechanism needs before the first step, and for its events.
Launches PlanSetUp(const cuda::Gpu& device, const Type& type,
                   const PackOnGpu& pack);

struct StepPlan {
  Grouping grouping;
  // By member. A fused group runs from the hooks of just one of its members.
  std::vector<Launches> launches;
};

// Those of a step: currents, states and the writing of ions. `packs` are the
// members', in the same order.
StepPlan PlanStep(const cuda::Gpu& device, const std::vector<Member>& members,
                  const std::vector<const PackOnGpu*>& packs);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_PLAN_H_
