// How a kernel reports that a solver or loop failed. It has an array of flags,
// one double for each instance, which start as 0. An instance that fails leaves
// the source line in its flag, and the lowering::FailureSite with that array and
// line has the message.
#ifndef MECHFUSE_MECHANISMS_FUSION_HOST_FAILURE_FLAGS_H_
#define MECHFUSE_MECHANISMS_FUSION_HOST_FAILURE_FLAGS_H_

#include <cstddef>
#include <optional>
#include <span>

namespace mechfuse::fusion {

struct FailedInstance {
  size_t instance;
  int line;
};

inline std::optional<FailedInstance> FirstFailedInstance(
    std::span<const double> flags) {
  for (size_t k = 0; k < flags.size(); ++k) {
    if (flags[k] != 0) return FailedInstance{k, static_cast<int>(flags[k])};
  }
  return std::nullopt;
}

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_HOST_FAILURE_FLAGS_H_
