#include "mechfuse/mechanisms/arbor/host/built_library.h"

#include <cstdlib>
#include <string_view>

namespace mechfuse::arbor {
namespace {

// MECHFUSE_ISA may ask for less than the processor has.
int BestVariant() {
  int best = 0;
#ifdef __x86_64__
  __builtin_cpu_init();
  const char* setting = std::getenv("MECHFUSE_ISA");
  const std::string_view limit = setting == nullptr ? "" : setting;
  if (limit == "scalar" || limit == "portable") return best;
  best += __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  best += best == 1 && limit != "avx2" && __builtin_cpu_supports("avx512f") &&
          __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512vl");
#endif
  return best;
}

}  // namespace

BuiltLibrary::BuiltLibrary(bool is_strict, GpuLibrary* gpu)
    : is_strict_(is_strict), gpu_(gpu), best_variant_(BestVariant()) {}

void BuiltLibrary::Add(const Type& type, const Unit& set_up) {
  set_ups_[&type] = &set_up;
}

void BuiltLibrary::Add(const BuiltStep& step) {
  int variant = best_variant_;
  while (step.variants[variant] == nullptr) --variant;
  steps_[step.group] = step.variants[variant];
  if (step.group.size() > 1) groups_.push_back(step.group);
}

std::vector<Group> BuiltLibrary::Offer(const std::vector<Group>&) {
  return groups_;
}

std::vector<const Unit*> BuiltLibrary::Steps(const std::vector<Group>& groups) {
  std::vector<const Unit*> units;
  for (const Group& group : groups) units.push_back(steps_.at(group));
  return units;
}

}  // namespace mechfuse::arbor
