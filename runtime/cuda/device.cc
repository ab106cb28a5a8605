#include "mechfuse/runtime/cuda/device.h"

#include <dlfcn.h>

#include <map>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cuda/gpu_timeline.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse::cuda {
namespace {

// Neither it nor its contexts are ever released: each takes a good part of a
// second to set up, and threads of its own run in it.
struct Driver {
  DriverApi api;
  std::map<int, Handle> contexts;  // By ordinal.
};

absl::Status Check(const DriverApi& api, const char* function, int result) {
  if (result == kSuccess) return absl::OkStatus();
  const auto describe = [&](const Entry<int, const char**>& entry) {
    const char* text = nullptr;
    return entry.call(result, &text) == kSuccess && text != nullptr
               ? std::string(text)
               : absl::StrCat("error ", result);
  };
  return absl::Status(
      result == kOutOfMemory ? absl::StatusCode::kResourceExhausted
                             : absl::StatusCode::kUnavailable,
      absl::StrCat("the CUDA driver's ", function, " failed with ",
                   describe(api.error_name), ": ", describe(api.error_text)));
}

template <typename Function, typename... Arguments>
absl::Status CallDirectly(const DriverApi& api, const Function& entry,
                          Arguments... arguments) {
  return Check(api, entry.name, entry.call(arguments...));
}

absl::Status NoGpu(absl::string_view reason) {
  return absl::FailedPreconditionError(absl::StrCat(
      "the target 'cuda' needs an NVIDIA GPU and its driver, but ", reason,
      ". See what nvidia-smi and CUDA_VISIBLE_DEVICES say, or use the target "
      "'cpu'."));
}

absl::StatusOr<std::unique_ptr<Driver>> LoadDriver(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return NoGpu(absl::StrCat("the driver was not found (", dlerror(), ")"));
  }
  auto driver = std::make_unique<Driver>(Driver{DriverApi{{handle, dlsym}}});
  const DriverApi& api = driver->api;
  if (api.library.missing != nullptr) {
    return NoGpu(absl::StrCat(path, " is too old, or no driver: it lacks ",
                              api.library.missing));
  }
  return driver;
}

// The driver that the environment names now. It may not be initialised.
absl::StatusOr<Driver*> FindDriver() {
  static std::mutex mutex;
  static auto& drivers = *new std::map<std::string, std::unique_ptr<Driver>>;
  const std::string setting = Setting("MECHFUSE_CUDA_DRIVER");
  const std::string path = setting.empty() ? "libcuda.so.1" : setting;

  const std::lock_guard lock(mutex);
  std::unique_ptr<Driver>& driver = drivers[path];
  if (driver == nullptr) {
    MF_ASSIGN_OR_RETURN(driver, LoadDriver(path));
  }
  return driver.get();
}

absl::StatusOr<Driver*> InitializedDriver() {
  MF_ASSIGN_OR_RETURN(Driver* const driver, FindDriver());
  const absl::Status status = CallDirectly(driver->api, driver->api.init, 0U);
  if (!status.ok()) return NoGpu(status.message());
  return driver;
}

absl::StatusOr<std::pair<const DriverApi*, Handle>> PrimaryContext(
    int ordinal) {
  MF_ASSIGN_OR_RETURN(Driver* const driver, InitializedDriver());
  const DriverApi& api = driver->api;
  int device = 0;
  const absl::Status found =
      CallDirectly(api, api.get_device, &device, ordinal);
  if (!found.ok()) return NoGpu(found.message());

  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!driver->contexts.contains(ordinal)) {
    Handle context = nullptr;
    MF_RETURN_IF_ERROR(CallDirectly(api, api.retain_context, &context, device));
    driver->contexts[ordinal] = context;
  }
  return std::pair(&api, driver->contexts[ordinal]);
}

}  // namespace

std::optional<Release> DriverRelease() {
  const absl::StatusOr<Driver*> driver = FindDriver();
  int number = 0;
  if (!driver.ok() || (*driver)->api.release.call(&number) != kSuccess) {
    return std::nullopt;
  }
  return Release{number / 1000, number % 1000 / 10};
}

absl::StatusOr<std::optional<int>> OwnerOf(const void* pointer) {
  if (pointer == nullptr) return std::optional<int>();
  MF_ASSIGN_OR_RETURN(const Driver* const driver, InitializedDriver());
  int type = 0;
  int ordinal = 0;
  std::array<int, 2> attributes = {kMemoryType, kOwningDevice};
  std::array<void*, 2> values = {&type, &ordinal};
  MF_RETURN_IF_ERROR(CallDirectly(driver->api, driver->api.pointer_attributes,
                                  2U, attributes.data(), values.data(),
                                  AddressOf(pointer)));
  return type == kDeviceMemory ? std::optional(ordinal) : std::nullopt;
}

absl::StatusOr<Device> Device::Open(int ordinal) {
  MF_ASSIGN_OR_RETURN(const auto primary, PrimaryContext(ordinal));
  const DriverApi& api = *primary.first;
  Device result(&api, primary.second);
  int device = 0;
  MF_RETURN_IF_ERROR(CallDirectly(api, api.get_device, &device, ordinal));
  const std::pair<int, int*> attributes[] = {
      {kMajorVersion, &result.major_},
      {kMinorVersion, &result.minor_},
      {kMultiprocessors, &result.limits_.multiprocessors},
      {kMaxGridX, &result.limits_.grid[0]},
      {kMaxGridY, &result.limits_.grid[1]},
      {kMaxGridZ, &result.limits_.grid[2]}};
  for (const auto& [attribute, value] : attributes) {
    MF_RETURN_IF_ERROR(
        CallDirectly(api, api.device_attribute, value, attribute, device));
  }
  return result;
}

std::string Device::architecture() const {
  return absl::StrCat("sm_", major_, minor_);
}

absl::Status Device::StatusOf(Outcome outcome) const {
  return Check(*api_, outcome.function, outcome.result);
}

// A release that fails has nobody to tell. It does so once the context is lost,
// which the call that lost it has reported, or as the process ends.
Owned Own(const Device& device, Handle handle,
          Entry<Handle> DriverApi::* destroy) {
  return Owned(handle, [=](Handle owned) {
    if (owned != nullptr) device.Call(destroy, owned).IgnoreError();
  });
}

absl::StatusOr<Memory> Memory::Allocate(const Device& device, size_t bytes) {
  Memory memory;
  if (bytes == 0) return memory;
  Address address = 0;
  const absl::Status status =
      device.Call(&DriverApi::allocate, &address, bytes);
  if (address != 0) {
    memory.address_.reset(new Address(address), [=](const Address* owned) {
      device.Call(&DriverApi::free, *owned).IgnoreError();
      delete owned;
    });
  }
  if (!status.ok()) {
    return absl::Status(status.code(),
                        absl::StrCat("cannot allocate ", bytes,
                                     " bytes on the GPU: ", status.message()));
  }
  memory.bytes_ = bytes;
  return memory;
}

Stream::Stream(const Device& device, Owned handle)
    : device_(device),
      handle_(std::move(handle)),
      timeline_(std::make_shared<Timeline>(device.api(), device.context(),
                                           handle_.get())) {}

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
  return Traced(copy, bytes, [&] {
    return device_.Call(&DriverApi::upload, to, from, bytes, handle());
  });
}

absl::Status Stream::Download(void* to, Address from, size_t bytes) const {
  if (bytes == 0) return absl::OkStatus();
  static const trace::Kind copy("copy", "GPU to host");
  return Traced(copy, bytes, [&] {
    return device_.Call(&DriverApi::download, to, from, bytes, handle());
  });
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

absl::Status Stream::Traced(const trace::Kind& kind, size_t amount,
                            absl::FunctionRef<absl::Status()> enqueue) const {
  if (!kind.is_on()) return enqueue();
  absl::Status status;
  const Outcome timed =
      timeline_->Time(kind, static_cast<int64_t>(amount), [&] {
        status = enqueue();
        return status.ok();
      });
  status.Update(device_.StatusOf(timed));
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
