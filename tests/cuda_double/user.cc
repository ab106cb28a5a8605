#include "cuda_double/user.h"

#include <cstdlib>

// NVIDIA's driver maps memory into the sanitizer's gap, and tests' child
// processes and the driver keep what they allocate.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "protect_shadow_gap=0:detect_leaks=0:allocator_may_return_null=1:"
         "malloc_context_size=0:quarantine_size_mb=1";
}

namespace mechfuse {
namespace {

constexpr std::array kVariables = {"MECHFUSE_CUDA_DRIVER", "MECHFUSE_NVRTC"};

}  // namespace

UsingCudaDouble::UsingCudaDouble() {
  CudaDoubleReset();
  for (size_t i = 0; i < kVariables.size(); ++i) {
    if (const char* value = std::getenv(kVariables[i])) saved_[i] = value;
    setenv(kVariables[i], CUDA_DOUBLE_LIBRARY, /*replace=*/1);
  }
}

UsingCudaDouble::~UsingCudaDouble() {
  for (size_t i = 0; i < kVariables.size(); ++i) {
    if (saved_[i]) {
      setenv(kVariables[i], saved_[i]->c_str(), /*replace=*/1);
    } else {
      unsetenv(kVariables[i]);
    }
  }
}

}  // namespace mechfuse
