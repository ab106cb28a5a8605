// NVIDIA's run-time compiler. It is loaded on first use, so mechfuse builds and
// installs without it, and it needs no GPU.
#ifndef MECHFUSE_RUNTIME_NVRTC_H_
#define MECHFUSE_RUNTIME_NVRTC_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace mechfuse {

// The cubin of `source` for an architecture such as "sm_80", through the cache.
// Takes the library that $MECHFUSE_NVRTC names, or else looks under $CUDA_HOME,
// on the loader's path, in `folders` and under /usr/local/cuda;
// absl::FailedPreconditionError if it is in none.
absl::StatusOr<std::string> CompileToCubin(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders = {});

// Likewise its PTX, for an architecture such as "compute_80".
absl::StatusOr<std::string> CompileToPtx(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders = {});

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_NVRTC_H_
