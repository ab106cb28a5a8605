// A GPU, and what lives on it. The driver is loaded on first use, from
// $MECHFUSE_CUDA_DRIVER or else as libcuda.so.1.
#ifndef MECHFUSE_RUNTIME_CUDA_DEVICE_H_
#define MECHFUSE_RUNTIME_CUDA_DEVICE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/cuda/driver_api.h"
#include "mechfuse/runtime/cuda/release.h"

namespace mechfuse::cuda {

// The newest CUDA release that the driver supports; nothing without a driver.
// Asking does not initialise CUDA, so the process can still fork.
std::optional<Release> DriverRelease();

// The ordinal of the device that holds `pointer`; nothing for host memory.
// Asking makes no context, which would take memory on a GPU that is not ours.
absl::StatusOr<std::optional<int>> OwnerOf(const void* pointer);

struct DeviceLimits {
  std::array<int, 3> grid{};
  int multiprocessors = 0;
};

// Cheap to copy, and for any thread. It works in the device's primary context,
// which it shares with CuPy, PyTorch and all else that uses CUDA's runtime, and
// it leaves each thread's current context as it was.
class Device {
 public:
  // absl::FailedPreconditionError if there is no driver or no such device.
  static absl::StatusOr<Device> Open(int ordinal = 0);

  // Calls the driver in this device's context. An error names the function.
  template <typename Function, typename... Arguments>
  absl::Status Call(Function DriverApi::* function,
                    Arguments... arguments) const {
    return StatusOf(CallIn(*api_, context_, api_->*function, arguments...));
  }
  absl::Status StatusOf(Outcome outcome) const;

  const DriverApi& api() const { return *api_; }
  Handle context() const { return context_; }
  int major() const { return major_; }
  int minor() const { return minor_; }
  std::string architecture() const;  // "sm_90".
  const DeviceLimits& limits() const { return limits_; }

 private:
  Device(const DriverApi* api, Handle context) : api_(api), context_(context) {}

  const DriverApi* api_;
  Handle context_;
  int major_ = 0;
  int minor_ = 0;
  DeviceLimits limits_;
};

// A module, stream or graph that goes when its last owner does.
using Owned = std::shared_ptr<void>;
Owned Own(const Device& device, Handle handle,
          Entry<Handle> DriverApi::* destroy);

class Memory {
 public:
  Memory() = default;
  // Not zeroed. With no bytes, its address is 0.
  static absl::StatusOr<Memory> Allocate(const Device& device, size_t bytes);

  Address address() const { return address_ == nullptr ? 0 : *address_; }
  size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<const Address> address_;
  size_t bytes_ = 0;
};

class Timeline;

// Work in order, apart from all other streams. Host memory that a copy uses
// must stay until Finish has returned.
class Stream {
 public:
  static absl::StatusOr<Stream> Create(const Device& device);

  absl::Status Upload(Address to, const void* from, size_t bytes) const;
  absl::Status Download(void* to, Address from, size_t bytes) const;
  absl::Status Zero(Address address, size_t bytes) const;
  // Waits for all that has been asked, and reports a kernel that crashed.
  absl::Status Finish() const;
  // Download, and then Finish.
  absl::Status Fetch(void* to, Address from, size_t bytes) const;
  // Calls `enqueue`, whose work is one run of `kind` in traces.
  absl::Status Traced(const trace::Kind& kind, size_t amount,
                      absl::FunctionRef<absl::Status()> enqueue) const;

  const Device& device() const { return device_; }
  Handle handle() const { return handle_.get(); }

 private:
  Stream(const Device& device, Owned handle);

  Device device_;
  Owned handle_;
  std::shared_ptr<Timeline> timeline_;
};

// Waits for another library's stream on the device that holds `pointer`. As in
// DLPack, 1 is the legacy default stream and 2 is this thread's own.
absl::Status AwaitStream(const void* pointer, uintptr_t stream);

inline Address AddressOf(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}
inline void* AsPointer(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_DEVICE_H_
