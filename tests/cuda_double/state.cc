#include "state.h"

#include <dlfcn.h>

#include <cstdio>
#include <utility>

#include "control.h"

namespace cuda_double {

// Never destroyed, as static objects of the caller's may outlive it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
Driver& driver = *new Driver;
thread_local Contexts contexts;

int Violation(int result, const char* rule) {
  std::fprintf(stderr, "CUDA double: %s\n", rule);
  ++driver.counts["violations"];
  return result;
}

int Serve(const char* function, Needs needs, const std::function<int()>& body) {
  const std::lock_guard lock(driver.mutex);
  ++driver.counts[function];
  ++driver.counts["any"];
  if (driver.has_shut_down) return kDeinitialized;
  if ((driver.failing == function || driver.failing == "any") &&
      driver.skipped-- == 0) {
    return driver.result;
  }
  if (needs != Needs::kNothing && !driver.initialized) {
    return Violation(kNotInitialized, "cuInit must come first");
  }
  if (needs == Needs::kContext && contexts.empty()) {
    return Violation(kInvalidContext, "the thread has no context");
  }
  return body();
}

int Serve(const char* function, const std::function<int()>& body) {
  return Serve(function, Needs::kContext, body);
}

Object& Create(Handle* handle, Kind kind) {
  *handle = driver.next_handle++;
  return driver.objects[*handle] = {kind, contexts.back()};
}

Object* Find(Handle handle, Kind kind) {
  if (kind == Kind::kStream && handle <= 2) {
    return &driver.default_streams[contexts.back()][handle / 2];
  }
  const auto found = driver.objects.find(handle);
  return found != driver.objects.end() && found->second.kind == kind &&
                 found->second.device == contexts.back()
             ? &found->second
             : nullptr;
}

int With(Handle handle, Kind kind, const std::function<int(Object&)>& body) {
  Object* const object = Find(handle, kind);
  return object != nullptr
             ? body(*object)
             : Violation(kInvalidHandle, "a handle is stale or foreign");
}

void Drain(Object& stream) {
  if (stream.work.empty()) return;
  driver.memory.Open();
  for (const auto& step : std::exchange(stream.work, {})) step();
  driver.memory.Close();
}

namespace {

void DrainAll() {
  for (auto& [handle, object] : driver.objects) {
    if (object.kind == Kind::kStream) Drain(object);
  }
  for (Object& stream : driver.default_streams[contexts.back()]) Drain(stream);
}

}  // namespace

int Destroy(const char* function, Handle handle, Kind kind) {
  return Serve(function, [&] {
    return With(handle, kind, [&](Object& object) {
      if (kind == Kind::kStream) Drain(object);
      if (kind == Kind::kModule) {
        DrainAll();
        dlclose(object.pointer);
      }
      std::erase_if(driver.objects, [&](const auto& entry) {
        return entry.first == handle || entry.second.module == handle;
      });
      return 0;
    });
  });
}

int Enqueue(Handle stream, const std::function<void()>& step) {
  return With(stream, Kind::kStream, [&](Object& object) {
    object.work.push_back(step);
    return 0;
  });
}

bool IsOnDevice(const char* address, size_t bytes) {
  return driver.memory.Owner(address, bytes) == contexts.back();
}

extern "C" {

void CudaDoubleReset() {
  const std::lock_guard lock(driver.mutex);
  static_cast<Settings&>(driver) = {};
}

void CudaDoubleFail(const char* function, int64_t skipped, int result) {
  const std::lock_guard lock(driver.mutex);
  driver.failing = function;
  driver.skipped = skipped;
  driver.result = result;
}

void CudaDoubleSetAttribute(int attribute, int value) {
  const std::lock_guard lock(driver.mutex);
  driver.attributes[attribute] = value;
}

void CudaDoubleSetRelease(int release) {
  const std::lock_guard lock(driver.mutex);
  driver.release = release;
}

int64_t CudaDoubleCount(const char* what) {
  const std::lock_guard lock(driver.mutex);
  driver.counts["objects"] =
      static_cast<int64_t>(driver.objects.size() + driver.memory.allocations());
  return driver.counts[what];
}

}  // extern "C"

}  // namespace cuda_double
