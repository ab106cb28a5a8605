// The driver's functions for contexts, memory, streams and events, with the
// rules that cuda.h documents for them.
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "state.h"

namespace cuda_double {
namespace {

int CopyNow(char* to, const char* from, size_t bytes) {
  Object& stream = *Find(0, Kind::kStream);
  stream.work.emplace_back([=] { std::memcpy(to, from, bytes); });
  Drain(stream);
  return 0;
}

int CheckCopy(const char* device, const char* host, size_t bytes) {
  if (IsOnDevice(device, bytes) && !driver.memory.Owner(host, 0)) return 0;
  return Violation(kInvalidValue, "a copy has the wrong memory on one side");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cuGetErrorName(int result, const char** name) {
  thread_local std::string text;
  text = "CUDA_ERROR_" + std::to_string(result);
  *name = text.c_str();
  return 0;
}

int cuGetErrorString(int, const char** text) {
  *text = "an error of the test double";
  return 0;
}

int cuInit(unsigned flags) {
  return Serve(__func__, Needs::kNothing, [&] {
    if (flags != 0) return Violation(kInvalidValue, "cuInit takes no flags");
    if (!driver.initialized) std::atexit([] { driver.has_shut_down = true; });
    driver.initialized = true;
    return 0;
  });
}

int cuDriverGetVersion(int* release) {
  return Serve(__func__, Needs::kNothing, [&] {
    *release = driver.release;
    return 0;
  });
}

int cuDeviceGet(int* device, int ordinal) {
  return Serve(__func__, Needs::kInit, [&] {
    *device = ordinal;
    return ordinal >= 0 && ordinal < kDevices ? 0 : kInvalidDevice;
  });
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
  return Serve(__func__, Needs::kInit, [&] {
    if (!driver.attributes.contains(attribute)) return kInvalidValue;
    *value = driver.attributes[attribute];
    return 0;
  });
}

int cuDevicePrimaryCtxRetain(Handle* context, int device) {
  return Serve(__func__, Needs::kInit, [&] {
    ++driver.counts["context " + std::to_string(device)];
    *context = device + 1;
    return 0;
  });
}

int cuCtxPushCurrent_v2(Handle context) {
  return Serve(__func__, Needs::kInit, [&] {
    if (context < 1 || context > kDevices) {
      return Violation(kInvalidContext, "there is no such context");
    }
    contexts.push_back(static_cast<int>(context) - 1);
    return 0;
  });
}

int cuCtxPopCurrent_v2(Handle* context) {
  return Serve(__func__, [&] {
    if (context != nullptr) *context = contexts.back() + 1;
    contexts.pop_back();
    return 0;
  });
}

int cuCtxGetCurrent(Handle* context) {
  return Serve(__func__, Needs::kInit, [&] {
    *context = contexts.empty() ? 0 : contexts.back() + 1;
    return 0;
  });
}

int cuCtxGetDevice(int* device) {
  return Serve(__func__, [&] {
    *device = contexts.back();
    return 0;
  });
}

int cuMemAlloc_v2(char** address, size_t bytes) {
  return Serve(__func__, [&] {
    if (bytes == 0) return Violation(kInvalidValue, "an allocation is empty");
    *address = driver.memory.Allocate(bytes, contexts.back());
    return *address != nullptr ? 0 : kOutOfMemory;
  });
}

// It does not wait for the streams, as cuda.h says only that it may.
int cuMemFree_v2(char* address) {
  return Serve(__func__, [&] {
    return driver.memory.Free(address)
               ? 0
               : Violation(kInvalidValue, "that memory was not allocated");
  });
}

int cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes,
                         Handle stream) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(to, from, bytes)) return result;
    driver.counts["uploaded"] += static_cast<int64_t>(bytes);
    return Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  });
}

int cuMemcpyDtoHAsync_v2(char* to, const char* from, size_t bytes,
                         Handle stream) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(from, to, bytes)) return result;
    driver.counts["downloaded"] += static_cast<int64_t>(bytes);
    return Enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  });
}

int cuMemcpyHtoD_v2(char* to, const char* from, size_t bytes) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(to, from, bytes)) return result;
    driver.counts["uploaded"] += static_cast<int64_t>(bytes);
    return CopyNow(to, from, bytes);
  });
}

int cuMemcpyDtoH_v2(char* to, const char* from, size_t bytes) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(from, to, bytes)) return result;
    driver.counts["downloaded"] += static_cast<int64_t>(bytes);
    return CopyNow(to, from, bytes);
  });
}

int cuMemcpyDtoD_v2(char* to, const char* from, size_t bytes) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(to, nullptr, bytes)) return result;
    if (const int result = CheckCopy(from, nullptr, bytes)) return result;
    return Enqueue(0, [=] { std::memcpy(to, from, bytes); });
  });
}

int cuMemsetD8Async(char* to, unsigned char byte, size_t bytes, Handle stream) {
  return Serve(__func__, [&] {
    if (const int result = CheckCopy(to, nullptr, bytes)) return result;
    return Enqueue(stream, [=] { std::memset(to, byte, bytes); });
  });
}

int cuPointerGetAttributes(unsigned count, const int* attributes, int** values,
                           const char* pointer) {
  constexpr int kMemoryType = 2;
  constexpr int kOrdinal = 9;
  return Serve(__func__, Needs::kInit, [&] {
    const std::optional<int> owner = driver.memory.Owner(pointer, 1);
    for (unsigned k = 0; k < count; ++k) {
      if (attributes[k] == kMemoryType) {
        *values[k] = owner ? 2 : 0;
      } else if (attributes[k] == kOrdinal) {
        *values[k] = owner.value_or(-2);
      } else {
        return kInvalidValue;
      }
    }
    return 0;
  });
}

int cuStreamCreate(Handle* stream, unsigned) {
  return Serve(__func__, [&] {
    Create(stream, Kind::kStream);
    return 0;
  });
}

int cuStreamDestroy_v2(Handle stream) {
  return Destroy(__func__, stream, Kind::kStream);
}

int cuStreamSynchronize(Handle stream) {
  return Serve(__func__, [&] {
    return With(stream, Kind::kStream, [](Object& object) {
      Drain(object);
      return 0;
    });
  });
}

int cuEventCreate(Handle* event, unsigned) {
  return Serve(__func__, [&] {
    Create(event, Kind::kEvent);
    return 0;
  });
}

int cuEventDestroy_v2(Handle event) {
  return Destroy(__func__, event, Kind::kEvent);
}

int cuEventRecord(Handle event, Handle stream) {
  return Serve(__func__, [&] {
    return With(event, Kind::kEvent, [&](Object& object) {
      object.stream = stream;
      object.time = std::make_shared<decltype(object.time)::element_type>();
      return Enqueue(stream, [time = object.time] {
        *time = std::chrono::steady_clock::now();
      });
    });
  });
}

int cuEventSynchronize(Handle event) {
  return Serve(__func__, [&] {
    return With(event, Kind::kEvent, [](Object& object) {
      Object* const stream = Find(object.stream, Kind::kStream);
      if (stream != nullptr && object.time && !*object.time) Drain(*stream);
      return 0;
    });
  });
}

int cuEventElapsedTime(float* milliseconds, Handle first, Handle second) {
  return Serve(__func__, [&] {
    const Object* const from = Find(first, Kind::kEvent);
    const Object* const to = Find(second, Kind::kEvent);
    for (const Object* event : {from, to}) {
      if (event == nullptr || event->time == nullptr || !*event->time) {
        return Violation(kInvalidHandle, "an event has not happened");
      }
    }
    *milliseconds =
        std::chrono::duration<float, std::milli>(**to->time - **from->time)
            .count();
    return 0;
  });
}

int nvtxRangePushA(const char* name) {
  const std::lock_guard lock(driver.mutex);
  ++driver.counts[std::string("range ") + name];
  return static_cast<int>(driver.counts["open ranges"]++);
}

int nvtxRangePop() {
  const std::lock_guard lock(driver.mutex);
  return static_cast<int>(--driver.counts["open ranges"]);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace cuda_double
