// Decides which instances each call of a kernel takes
// (docs/arbor-internals.md).
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_BATCHES_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_BATCHES_H_

#include <cstdint>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

// Arbor averages even a uniform temperature over each CV, which changes its
// last bits: four of them, in kelvin.
inline constexpr double kTemperatureWobble = 2.3e-13;

// The most instances in one call, so that their copies stay in the caches.
inline constexpr int64_t kMaxBatch = 1024;

// In the order of a kernel's group.
using Packs = std::vector<const abi::Pack*>;

// CVs whose instances are consecutive in every member of a group. With `hh` on
// CVs 2 and 3 and `pas` on 0 to 3, the group has the run {{0, 2}, 2}.
struct InstanceRun {
  std::vector<int64_t> firsts;  // By member.
  int64_t count;
};

int64_t CountOf(const std::vector<InstanceRun>& runs);
// The member's instances in those runs, or else the `indices` that they have.
std::vector<int> PositionsOf(const std::vector<InstanceRun>& runs, int member,
                             const int* indices = nullptr);

// The instances of one call, in rising order. They agree on the kernel's
// scalars. Only a dense kernel's batch has several runs, which are short.
using Batch = std::vector<InstanceRun>;

std::vector<Batch> BatchesOf(const Kernel& kernel, const Packs& members,
                             const std::vector<InstanceRun>& runs,
                             bool is_strict);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_BATCHES_H_
