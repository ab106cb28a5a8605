// NVIDIA's run-time compiler. It is loaded on first use, so mechfuse builds and
// installs without it, and it needs no GPU.
#ifndef MECHFUSE_RUNTIME_CUDA_NVRTC_H_
#define MECHFUSE_RUNTIME_CUDA_NVRTC_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/runtime/cuda/release.h"

namespace mechfuse {

// The release of the NVRTC that the functions below use. That is the library
// which $MECHFUSE_NVRTC names. Otherwise it is the first that is not too new
// for this machine's driver, under $CUDA_HOME, on the loader's path, in
// `folders` or under /usr/local/cuda; absl::FailedPreconditionError if there is
// none at all.
absl::StatusOr<cuda::Release> NvrtcRelease(
    const std::vector<std::string>& folders = {});

// The cubin of `source` for an architecture such as "sm_80", through the cache.
// Compiling does not initialise CUDA.
absl::StatusOr<std::string> CompileToCubin(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders = {});

// Likewise its PTX, for an architecture such as "compute_80".
absl::StatusOr<std::string> CompileToPtx(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders = {});

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_CUDA_NVRTC_H_
