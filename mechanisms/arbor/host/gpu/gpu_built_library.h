// The GPU code of a catalogue that was built ahead of time.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_code.h"

namespace mechfuse::arbor {

class BuiltGpuLibrary final : public GpuLibrary {
 public:
  const GpuModule& SetUp(const Type& type, int) override {
    return FirstWith({{&type}}, set_ups);
  }
  const GpuModule& Steps(const std::vector<Group>& groups, int) override {
    return FirstWith(groups, steps);
  }

  std::vector<GpuModule> set_ups;
  std::vector<GpuModule> steps;

 private:
  static const GpuModule& FirstWith(const std::vector<Group>& groups,
                                    const std::vector<GpuModule>& modules) {
    for (const GpuModule& module : modules) {
      const auto is_there = [&](const Group& group) {
        return std::any_of(module.kernel_sets.begin(), module.kernel_sets.end(),
                           [&](const GpuKernelSet& kernel_set) {
                             return kernel_set.group == group;
                           });
      };
      if (std::all_of(groups.begin(), groups.end(), is_there)) return module;
    }
    throw std::runtime_error("mechfuse: the catalogue lacks a GPU kernel");
  }
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_
