// gpu.h for code that returns absl::Status, and the streams in which programs
// work.
#ifndef MECHFUSE_RUNTIME_CUDA_DEVICE_H_
#define MECHFUSE_RUNTIME_CUDA_DEVICE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/cuda/gpu.h"
#include "mechfuse/runtime/cuda/gpu_timeline.h"
#include "mechfuse/runtime/cuda/release.h"

namespace mechfuse::cuda {

// DriverVersion; nothing without a driver.
std::optional<Release> DriverRelease();

// OrdinalOf.
absl::StatusOr<std::optional<int>> OwnerOf(const void* pointer);

class Device {
 public:
  // absl::FailedPreconditionError if there is no driver or no such device.
  static absl::StatusOr<Device> Open(int ordinal = 0);

  // Calls the driver in this device's context. An error names the function.
  template <typename Function, typename... Arguments>
  absl::Status Call(Function DriverApi::* function,
                    Arguments... arguments) const {
    return StatusOf(gpu_->Try(function, arguments...));
  }
  absl::Status StatusOf(Outcome outcome) const;

  const Gpu& gpu() const { return *gpu_; }
  std::string architecture() const;  // "sm_90".
  const DeviceLimits& limits() const { return gpu_->limits(); }

 private:
  explicit Device(std::shared_ptr<const Gpu> gpu) : gpu_(std::move(gpu)) {}

  std::shared_ptr<const Gpu> gpu_;
};

// Calls `destroy` on `handle` when its last owner goes.
Owned Own(const Device& device, Handle handle,
          Entry<Handle> DriverApi::* destroy);

class Memory {
 public:
  // Not zeroed. With no bytes, its address is 0.
  static absl::StatusOr<Memory> Allocate(const Device& device, size_t bytes);

  Address address() const { return AddressOf(memory_.get()); }
  size_t bytes() const { return bytes_; }

 private:
  Owned memory_;
  size_t bytes_ = 0;
};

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
  // As Device::Call, for a function that gives this stream work. In traces that
  // is one run of `kind`, unless it is null.
  template <typename Function, typename... Arguments>
  absl::Status Send(const trace::Kind* kind, size_t amount,
                    Function DriverApi::* function,
                    Arguments... arguments) const {
    const auto call = [&] { return device_.gpu().Try(function, arguments...); };
    return device_.StatusOf(
        kind != nullptr && kind->is_on()
            ? timeline_->Time(*kind, static_cast<int64_t>(amount), call)
            : call());
  }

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

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_DEVICE_H_
