#include "mechfuse/mechanisms/arbor/host/gpu/gpu_built_library.h"

#include <algorithm>
#include <stdexcept>

namespace mechfuse::arbor {
namespace {

const GpuModule& FirstWith(const std::vector<Group>& groups,
                           const std::vector<GpuModule>& modules) {
  for (const GpuModule& module : modules) {
    const auto is_there = [&](const Group& group) {
      return std::any_of(
          module.units.begin(), module.units.end(),
          [&](const GpuUnit& unit) { return unit.group == group; });
    };
    if (std::all_of(groups.begin(), groups.end(), is_there)) return module;
  }
  throw std::runtime_error("mechfuse: the catalogue lacks a GPU kernel");
}

}  // namespace

const GpuModule& BuiltGpuLibrary::SetUp(const Type& type, int) {
  return FirstWith({{&type}}, set_ups);
}

const GpuModule& BuiltGpuLibrary::Steps(const std::vector<Group>& groups, int) {
  return FirstWith(groups, steps);
}

}  // namespace mechfuse::arbor
