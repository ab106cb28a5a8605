// The CUDA text of a module (host/gpu/gpu_code.h). GenerateEmbeddedCuda writes
// each hook's work for one instance. This adds the kernels that call it, with
// each array moved to the thread's instance.
#ifndef MECHFUSE_MECHANISMS_ARBOR_GPU_SOURCE_H_
#define MECHFUSE_MECHANISMS_ARBOR_GPU_SOURCE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/arbor/host/gpu/gpu_code.h"
#include "mechfuse/mechanisms/arbor/kernel_graphs.h"
#include "mechfuse/transforms/schedule.h"

namespace mechfuse::arbor {

struct GpuKernelGraphs {
  fusion::KernelGraphs graphs;
  size_t members = 0;
  bool may_repeat = false;  // Whether a CV can have several instances.
};

// Here and below, only a step follows the schedule.
absl::StatusOr<GpuKernelGraphs> OptimizeForGpu(
    absl::Span<const Mechanism> members, KernelSetKind kind, MathMode math,
    const Schedule& schedule = {},
    const std::vector<std::string>& disable = {});

struct GpuSource {
  std::string text;
  GpuModule module;  // Without its groups and images.
};

absl::StatusOr<GpuSource> GenerateGpuModule(
    const std::vector<const GpuKernelGraphs*>& kernel_sets, KernelSetKind kind,
    const Schedule& schedule = {});

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_GPU_SOURCE_H_
