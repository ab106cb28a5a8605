#include "mechfuse/mechanisms/arbor/live_gpu_library.h"

#include <set>
#include <stdexcept>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/arbor/live_library.h"
#include "mechfuse/mechanisms/fusion/collect.h"
#include "mechfuse/runtime/cuda/nvrtc.h"

namespace mechfuse::arbor {

const GpuModule& LiveGpuLibrary::SetUp(const Type& type, int architecture) {
  return Get({{&type}}, KernelSetKind::kSetUp, architecture);
}

const GpuModule& LiveGpuLibrary::Steps(const std::vector<Group>& groups,
                                       int architecture) {
  return Get(groups, KernelSetKind::kStep, architecture);
}

const GpuModule& LiveGpuLibrary::Get(std::vector<Group> groups,
                                     KernelSetKind kind, int architecture) {
  // By name, so that each process asks the cache for the same text.
  absl::c_stable_sort(groups, [](const Group& a, const Group& b) {
    return absl::c_lexicographical_compare(a, b, ByName);
  });
  const std::lock_guard lock(mutex_);
  Compiled& compiled = modules_[{groups, kind, architecture}];
  if (!compiled.module.images.empty()) return compiled.module;
  const absl::Status status = Compile(groups, kind, architecture, compiled);
  if (status.ok()) return compiled.module;
  throw std::runtime_error(absl::StrCat("mechfuse: ", status.message()));
}

absl::Status LiveGpuLibrary::Compile(const std::vector<Group>& groups,
                                     KernelSetKind kind, int architecture,
                                     Compiled& compiled) const {
  std::set<std::string> names;
  for (const Group& group : groups) {
    for (const Type* type : group) names.insert(type->abi.name);
  }
  const trace::Scope traced(trace::Kind(
      "prepare",
      absl::StrCat(kind == KernelSetKind::kStep ? "step " : "set-up ",
                   absl::StrJoin(names, ", ")),
      {names.begin(), names.end()}, "GPU"));
  MF_ASSIGN_OR_RETURN(
      const auto kernel_sets,
      fusion::Collect<GpuKernelGraphs>(groups.size(), [&](size_t k) {
        return OptimizeForGpu(MechanismsOf(groups[k]), kind, math_, schedule_,
                              disable_);
      }));
  std::vector<const GpuKernelGraphs*> all;
  for (const GpuKernelGraphs& kernel_set : kernel_sets) {
    all.push_back(&kernel_set);
  }
  MF_ASSIGN_OR_RETURN(GpuSource source,
                      GenerateGpuModule(all, kind, schedule_));
  MF_ASSIGN_OR_RETURN(
      compiled.cubin,
      CompileToCubin(source.text, absl::StrCat("sm_", architecture),
                     nvrtc_folders_));
  compiled.module = std::move(source.module);
  for (size_t k = 0; k < groups.size(); ++k) {
    compiled.module.kernel_sets[k].group = groups[k];
  }
  compiled.module.images = {{architecture, false, compiled.cubin}};
  return absl::OkStatus();
}

}  // namespace mechfuse::arbor
