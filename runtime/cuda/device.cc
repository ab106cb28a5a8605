#include "mechfuse/runtime/cuda/device.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::cuda {
namespace {

absl::Status ErrorStatus(int result, absl::string_view message) {
  return {result == Error::kNoGpu  ? absl::StatusCode::kFailedPrecondition
          : result == kOutOfMemory ? absl::StatusCode::kResourceExhausted
                                   : absl::StatusCode::kUnavailable,
          message};
}

template <typename Work>
auto Caught(Work work) -> absl::StatusOr<decltype(work())> {
  try {
    return work();
  } catch (const Error& error) {
    return ErrorStatus(error.result, error.message());
  }
}

}  // namespace

std::optional<Release> DriverRelease() {
  const absl::StatusOr<int> version = Caught(DriverVersion);
  if (!version.ok()) return std::nullopt;
  return Release{*version / 1000, *version % 1000 / 10};
}

absl::StatusOr<std::optional<int>> OwnerOf(const void* pointer) {
  return Caught([&] { return OrdinalOf(pointer); });
}

absl::StatusOr<Device> Device::Open(int ordinal) {
  return Caught([&] { return Device(Gpu::Open(ordinal)); });
}

std::string Device::architecture() const {
  return absl::StrCat("sm_", gpu_->architecture());
}

absl::Status Device::StatusOf(Outcome outcome) const {
  if (outcome.ok()) return absl::OkStatus();
  return ErrorStatus(outcome.result, FailureText(gpu_->api(), outcome));
}

Owned Own(const Device& device, Handle handle,
          Entry<Handle> DriverApi::* destroy) {
  return Owned(handle, [=](Handle owned) {
    if (owned != nullptr) device.Call(destroy, owned).IgnoreError();
  });
}

absl::StatusOr<Memory> Memory::Allocate(const Device& device, size_t bytes) {
  Memory memory;
  MF_ASSIGN_OR_RETURN(memory.memory_,
                      Caught([&] { return device.gpu().Allocate(bytes); }));
  memory.bytes_ = bytes;
  return memory;
}

Stream::Stream(const Device& device, Owned handle)
    : device_(device),
      handle_(std::move(handle)),
      timeline_(std::make_shared<Timeline>(
          device.gpu().api(), device.gpu().context(), handle_.get())) {}

absl::StatusOr<Stream> Stream::Create(const Device& device) {
  Handle handle = nullptr;
  const absl::Status status =
      device.Call(&DriverApi::create_stream, &handle, unsigned{kNonBlocking});
  Stream stream(device, Own(device, handle, &DriverApi::destroy_stream));
  MF_RETURN_IF_ERROR(status);
  return stream;
}

absl::Status Stream::Upload(Address to, const void* from, size_t bytes) const {
  if (bytes == 0) return absl::OkStatus();
  static const trace::Kind copy("copy", "host to GPU");
  return Send(&copy, bytes, &DriverApi::upload, to, from, bytes, handle());
}

absl::Status Stream::Download(void* to, Address from, size_t bytes) const {
  if (bytes == 0) return absl::OkStatus();
  static const trace::Kind copy("copy", "GPU to host");
  return Send(&copy, bytes, &DriverApi::download, to, from, bytes, handle());
}

absl::Status Stream::Zero(Address address, size_t bytes) const {
  if (bytes == 0) return absl::OkStatus();
  return device_.Call(&DriverApi::fill, address, uint8_t{0}, bytes, handle());
}

// If the wait fails, a copy may be under way into memory that the caller is
// about to free; so it is tried once more.
absl::Status Stream::Finish() const {
  absl::Status status = device_.Call(&DriverApi::synchronize, handle());
  if (!status.ok()) {
    status.Update(device_.Call(&DriverApi::synchronize, handle()));
  }
  status.Update(device_.StatusOf(timeline_->Collect()));
  return status;
}

absl::Status Stream::Fetch(void* to, Address from, size_t bytes) const {
  absl::Status status = Download(to, from, bytes);
  status.Update(Finish());
  return status;
}

absl::Status AwaitStream(const void* pointer, uintptr_t stream) {
  MF_ASSIGN_OR_RETURN(const std::optional<int> owner, OwnerOf(pointer));
  MF_ASSIGN_OR_RETURN(const Device device, Device::Open(owner.value_or(0)));
  return device.Call(&DriverApi::synchronize, AsPointer(stream));
}

}  // namespace mechfuse::cuda
