// Where a stand-in for Arbor keeps its arrays: on the host, or on the first
// GPU.
#ifndef MECHFUSE_TESTS_STAND_IN_SPACE_H_
#define MECHFUSE_TESTS_STAND_IN_SPACE_H_

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver_api.h"

namespace stand_in {

namespace cuda = mechfuse::cuda;

template <typename Entry, typename... Arguments>
void Call(const Entry& entry, Arguments... arguments) {
  if (const int result = entry.call(arguments...)) {
    throw std::runtime_error(std::string(entry.name) + " failed with code " +
                             std::to_string(result));
  }
}

// While it lives, the device's primary context is current, as under Arbor.
class Gpu {
 public:
  Gpu() : api{{OpenDriver(), dlsym}} {
    if (api.library.missing != nullptr) {
      throw std::runtime_error(std::string("the driver lacks ") +
                               api.library.missing);
    }
    int device = 0;
    if (api.init.call(0) != 0 || api.get_device.call(&device, 0) != 0) {
      throw std::runtime_error("there is no GPU: the driver finds no device");
    }
    cuda::Handle context = nullptr;
    Call(api.retain_context, &context, device);
    Call(api.push_context, context);
  }
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() {
    cuda::Handle context = nullptr;
    api.pop_context.call(&context);
  }

  // The time between two CUDA events around `work`.
  double Milliseconds(const std::function<void()>& work) const {
    cuda::Handle events[2] = {};
    for (cuda::Handle& event : events) Call(api.create_event, &event, 0U);
    Call(api.record_event, events[0], nullptr);
    work();
    Call(api.record_event, events[1], nullptr);
    Call(api.synchronize, nullptr);
    float elapsed = 0;
    Call(api.elapsed_time, &elapsed, events[0], events[1]);
    for (const cuda::Handle event : events) Call(api.destroy_event, event);
    return elapsed;
  }

  const cuda::DriverApi api;

 private:
  static void* OpenDriver() {
    const char* path = std::getenv("MECHFUSE_CUDA_DRIVER");
    void* library = dlopen(path != nullptr ? path : "libcuda.so.1", RTLD_NOW);
    if (library != nullptr) return library;
    throw std::runtime_error(std::string("there is no GPU: ") + dlerror());
  }
};

class Space {
 public:
  // Null stands for the host.
  explicit Space(const Gpu* gpu) : gpu_(gpu) {}

  bool is_gpu() const { return gpu_ != nullptr; }

  // A copy that lives as long as this does; null for no values.
  template <typename T>
  T* New(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    T* const place = static_cast<T*>(Allocate(values.size() * sizeof(T)));
    Write(place, values);
    return place;
  }

  template <typename T>
  void Write(T* to, const std::vector<T>& values) const {
    const size_t bytes = values.size() * sizeof(T);
    if (bytes == 0) return;
    auto* const target = static_cast<void*>(to);
    const auto* const source = static_cast<const void*>(values.data());
    if (is_gpu()) return Call(gpu_->api.upload_now, At(target), source, bytes);
    std::memcpy(target, source, bytes);
  }

  std::vector<double> Read(const double* from, size_t count) const {
    if (!is_gpu() || count == 0) return {from, from + count};
    std::vector<double> values(count);
    Call(gpu_->api.download_now, values.data(), At(from),
         count * sizeof(*from));
    return values;
  }

 private:
  static cuda::Address At(const void* pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
  }

  void* Allocate(size_t bytes) {
    if (!is_gpu()) {
      return blocks_.emplace_back(std::malloc(bytes), std::free).get();
    }
    cuda::Address address = 0;
    Call(gpu_->api.allocate, &address, bytes);
    const auto free = [gpu = gpu_](void* block) {
      gpu->api.synchronize.call(nullptr);
      gpu->api.free.call(At(block));
    };
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives integers.
    return blocks_.emplace_back(reinterpret_cast<void*>(address), free).get();
  }

  const Gpu* gpu_;
  std::vector<std::shared_ptr<void>> blocks_;
};

}  // namespace stand_in

#endif  // MECHFUSE_TESTS_STAND_IN_SPACE_H_
