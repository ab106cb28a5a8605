// The one device layer: it loads the driver, opens a GPU, allocates on it,
// picks its machine code and words its errors. The driver is loaded on first
// use, from $MECHFUSE_CUDA_DRIVER or else as libcuda.so.1.
//
// Built catalogues carry a copy, so it uses only the standard library, and
// throws cuda::Error. device.h wraps it for code that returns absl::Status.
#ifndef MECHFUSE_RUNTIME_CUDA_GPU_H_
#define MECHFUSE_RUNTIME_CUDA_GPU_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/cuda/driver_api.h"

namespace mechfuse::cuda {

struct Error : std::runtime_error {
  static constexpr int kNoGpu = -1;
  // A simulator shows `what()` as it is, so that says who speaks.
  static constexpr std::string_view kPrefix = "mechfuse: ";

  Error(int code, const std::string& message)
      : std::runtime_error(std::string(kPrefix) + message), result(code) {}
  const char* message() const { return what() + kPrefix.size(); }

  int result;  // A CUresult, or kNoGpu.
};

// The newest CUDA that the driver supports, as 12010 for 12.1. Asking does not
// initialise CUDA, so the process can still fork.
int DriverVersion();

// The ordinal of the GPU that holds `pointer`; nothing for host memory. Asking
// makes no context, which would take memory on a GPU that is not ours.
std::optional<int> OrdinalOf(const void* pointer);

// A module's code for one architecture.
struct Image {
  int architecture;  // 90 for sm_90.
  bool is_ptx;
  std::string_view bytes;  // A zero follows them.
};

// Nothing unless `name` is like "sm_90" for a cubin, or "compute_90" for PTX.
std::optional<Image> ImageNamed(std::string_view name,
                                std::string_view bytes = {});

struct DeviceLimits {
  std::array<int, 3> grid{};
  int multiprocessors = 0;
};

// Device memory, or a module, stream or graph, that goes with its last owner.
using Owned = std::shared_ptr<void>;

inline Address AddressOf(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}
inline void* AsPointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Cheap to copy, and for any thread: each call enters the GPU's context, and
// leaves the thread's current one as it was.
class Gpu {
 public:
  // In the GPU's primary context, which it shares with CuPy, PyTorch and all
  // else that uses CUDA's runtime.
  // While anyone holds it, the driver is not asked about the device again.
  static std::shared_ptr<const Gpu> Open(int ordinal);
  // In the calling thread's context, which a simulator has made.
  static Gpu Current();

  const DriverApi& api() const { return *api_; }
  Handle context() const { return context_; }
  int architecture() const { return architecture_; }  // 90 for sm_90.
  const DeviceLimits& limits() const { return limits_; }

  template <typename Function, typename... Arguments>
  Outcome Try(Function DriverApi::* function, Arguments... arguments) const {
    return CallIn(*api_, context_, api_->*function, arguments...);
  }
  template <typename Function, typename... Arguments>
  void Call(Function DriverApi::* function, Arguments... arguments) const {
    Check(Try(function, arguments...));
  }
  void Check(Outcome outcome) const;

  // Not zeroed. With no bytes, it is null. Memory `in_default_stream` is freed
  // only once that stream has finished.
  Owned Allocate(size_t bytes, bool in_default_stream = false) const;

  // The one that suits this GPU best; null if it can run none.
  const Image* BestImage(const std::vector<Image>& images) const;
  // Loads `image`, which must live for ever, once for each context.
  Handle Kernel(const Image& image, const std::string& name) const;

  // The rest works in the default stream, as a simulator does.
  Owned Zeros(size_t bytes) const;
  template <typename T>
  Owned Upload(const std::vector<T>& values) const {
    const size_t bytes = values.size() * sizeof(T);
    Owned memory = Allocate(bytes, /*in_default_stream=*/true);
    if (bytes == 0) return memory;
    Call(&DriverApi::upload_now, AddressOf(memory.get()),
         static_cast<const void*>(values.data()), bytes);
    return memory;
  }
  // Waits for all earlier work.
  template <typename T>
  std::vector<T> Download(const T* from, size_t count) const {
    std::vector<T> values(count);
    if (count == 0) return values;
    Call(&DriverApi::download_now, static_cast<void*>(values.data()),
         AddressOf(static_cast<const void*>(from)), count * sizeof(T));
    return values;
  }
  void Clear(const Owned& memory, size_t bytes) const;
  // In traces it is one run of `kind`, which handles `amount`.
  void Launch(Handle kernel, int64_t blocks, unsigned block_size,
              void** arguments, const trace::Kind& kind, int64_t amount) const;
  void Wait() const { Call(&DriverApi::synchronize, nullptr); }

 private:
  Gpu(const DriverApi& api, Handle context, int device);

  const DriverApi* api_;
  Handle context_;
  int architecture_ = 0;
  DeviceLimits limits_;
};

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_GPU_H_
