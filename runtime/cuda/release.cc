#include "mechfuse/runtime/cuda/release.h"

#include <cstddef>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse::cuda {

absl::Status CheckRoomForParameters(absl::Span<const CudaKernel> kernels,
                                    absl::string_view component,
                                    Release release, int architecture) {
  constexpr size_t kOldRoom = 4096 / 8;
  constexpr int kVolta = 70;
  if (release >= Release{12, 1} && architecture >= kVolta) {
    return absl::OkStatus();
  }
  for (const CudaKernel& kernel : kernels) {
    if (kernel.parameter_count <= kOldRoom) continue;
    return absl::ResourceExhaustedError(ToString(Diagnostic{
        .location = kernel.node->location,
        .message = absl::StrCat(
            "this kernel takes ", kernel.parameter_count,
            " containers and symbols. More than ", kOldRoom,
            " need CUDA 12.1 and sm_70 or later, but ", component,
            " is of CUDA ", release.major, ".", release.minor,
            " and the GPU is sm_", architecture,
            "; use newer ones, or join some containers into arrays")}));
  }
  return absl::OkStatus();
}

}  // namespace mechfuse::cuda
