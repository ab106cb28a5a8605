// The library of a catalogue that was built ahead of time.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_BUILT_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_BUILT_LIBRARY_H_

#include <map>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

// Baseline, AVX2 and AVX-512.
inline constexpr int kBuiltVariants = 3;

struct BuiltStep {
  Group group;
  const KernelSet* variants[kBuiltVariants];  // Off x86, only the first.
};

class BuiltLibrary final : public Library {
 public:
  BuiltLibrary(bool is_strict, GpuLibrary* gpu);

  void Add(const Type& type, const KernelSet& set_up);
  void Add(const BuiltStep& step);

  bool is_strict() const override { return is_strict_; }
  std::vector<Group> Offer(const std::vector<Group>& occurring) override;
  const KernelSet& SetUp(const Type& type) override {
    return *set_ups_.at(&type);
  }
  std::vector<const KernelSet*> Steps(
      const std::vector<Group>& groups) override;
  GpuLibrary* gpu() override { return gpu_; }

 private:
  bool is_strict_;
  GpuLibrary* gpu_;
  int best_variant_;
  std::map<const Type*, const KernelSet*> set_ups_;
  std::map<Group, const KernelSet*> steps_;
  std::vector<Group> groups_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_BUILT_LIBRARY_H_
