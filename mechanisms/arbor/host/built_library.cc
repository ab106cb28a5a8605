#include "mechfuse/mechanisms/arbor/host/built_library.h"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "mechfuse/codegen/cpu_detection.h"

namespace mechfuse::arbor {
namespace {

// MECHFUSE_ISA may ask for less than the processor has.
int BestVariant() {
  size_t level = LevelOfHost();
  const char* setting = std::getenv("MECHFUSE_ISA");
  if (setting != nullptr && *setting != '\0') {
    const std::optional<size_t> limit = LevelNamed(setting);
    if (!limit) throw std::runtime_error("mechfuse: " + UnknownLevel(setting));
    level = std::min(level, *limit);
  }
  // There is no scalar variant: the first is the portable one.
  return std::max(static_cast<int>(level) - 1, 0);
}

}  // namespace

BuiltLibrary::BuiltLibrary(bool is_strict, GpuLibrary* gpu)
    : is_strict_(is_strict), gpu_(gpu), best_variant_(BestVariant()) {}

void BuiltLibrary::Add(const Type& type, const KernelSet& set_up) {
  set_ups_[&type] = &set_up;
}

void BuiltLibrary::Add(const BuiltStep& step) {
  steps_[step.group] = step.variants[best_variant_];
  if (step.group.size() > 1) groups_.push_back(step.group);
}

std::vector<Group> BuiltLibrary::Offer(const std::vector<Group>&) {
  return groups_;
}

std::vector<const KernelSet*> BuiltLibrary::Steps(
    const std::vector<Group>& groups) {
  std::vector<const KernelSet*> kernel_sets;
  for (const Group& group : groups) kernel_sets.push_back(steps_.at(group));
  return kernel_sets;
}

}  // namespace mechfuse::arbor
