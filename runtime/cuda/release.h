// Releases of CUDA, and what the older ones cannot do.
#ifndef MECHFUSE_RUNTIME_CUDA_RELEASE_H_
#define MECHFUSE_RUNTIME_CUDA_RELEASE_H_

#include <compare>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/cuda/generator.h"

namespace mechfuse::cuda {

// Of NVRTC or of the driver: {12, 1} is CUDA 12.1.
struct Release {
  int major = 0;
  int minor = 0;

  auto operator<=>(const Release&) const = default;
};

// Refuses kernels with more than 4,096 bytes of parameters, unless `release`
// is 12.1 or later and `architecture` (90 for sm_90) is Volta or later.
// `component` says whose release it is: "NVRTC" or "the driver".
absl::Status CheckRoomForParameters(absl::Span<const CudaKernel> kernels,
                                    absl::string_view component,
                                    Release release, int architecture);

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_RELEASE_H_
