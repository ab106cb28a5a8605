// The driver's functions, with the rules that cuda.h documents for them.
#include <dlfcn.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "control.h"
#include "device.h"
#include "grid.h"

namespace cuda_double {
namespace {

constexpr int kInvalidValue = 1;
constexpr int kOutOfMemory = 2;
constexpr int kNotInitialized = 3;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidImage = 200;
constexpr int kInvalidContext = 201;
constexpr int kNoBinary = 209;
constexpr int kInvalidHandle = 400;
constexpr int kNotFound = 500;

constexpr int kDevices = 2;
constexpr int kMaxGridX = 5;
constexpr int kMajor = 75;
constexpr int kMinor = 76;

// Handles are numbers, so that a stale one is seen. A context is its device's
// number plus one, and 0 to 2 are the default streams.
using Handle = uintptr_t;
using Work = std::vector<std::function<void()>>;

enum class Kind { kModule, kFunction, kStream, kGraph, kReplay, kEvent };

struct Object {
  Kind kind;
  int device;
  void* pointer = nullptr;  // A module's library, or a function's kernel.
  Handle module = 0;        // Of a function.
  Work work;                // That waits in a stream, or that a graph holds.
  // Of an event: when its stream got to it.
  std::shared_ptr<std::optional<std::chrono::steady_clock::time_point>> time;
};

// What CudaDoubleReset restores. The attributes are those of an H100.
struct Settings {
  std::map<int, int> attributes = {{kMaxGridX, 0x7fffffff},
                                   {6, 65535},
                                   {7, 65535},
                                   {16, 132},
                                   {kMajor, 9},
                                   {kMinor, 0}};
  std::map<std::string, int64_t> counts;
  std::string failing;
  int64_t skipped = 0;
  int result = 0;
};

struct Driver : Settings {
  std::mutex mutex;
  bool initialized = false;
  DeviceMemory memory;
  std::map<Handle, Object> objects;
  Handle next_handle = 100;
  std::array<std::array<Object, 2>, kDevices> default_streams{};
};

// Never destroyed, as static objects of the caller's may outlive it.
Driver& driver =
    *new Driver;  // NOLINT(bugprone-throwing-static-initialization)
thread_local std::vector<int> contexts;

int Violation(int result, const char* rule) {
  std::fprintf(stderr, "CUDA double: %s\n", rule);
  ++driver.counts["violations"];
  return result;
}

enum class Needs { kNothing, kInit, kContext };

int Serve(const char* function, Needs needs, const std::function<int()>& body) {
  const std::lock_guard lock(driver.mutex);
  ++driver.counts[function];
  ++driver.counts["any"];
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

// Null unless it is alive, of this kind and in the current context.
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

void DrainAll() {
  for (auto& [handle, object] : driver.objects) {
    if (object.kind == Kind::kStream) Drain(object);
  }
  for (Object& stream : driver.default_streams[contexts.back()]) Drain(stream);
}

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

int CopyNow(char* to, const char* from, size_t bytes) {
  Object& stream = *Find(0, Kind::kStream);
  stream.work.emplace_back([=] { std::memcpy(to, from, bytes); });
  Drain(stream);
  return 0;
}

bool IsOnDevice(const char* address, size_t bytes) {
  return driver.memory.Owner(address, bytes) == contexts.back();
}

int CheckCopy(const char* device, const char* host, size_t bytes) {
  if (IsOnDevice(device, bytes) && !driver.memory.Owner(host, 0)) return 0;
  return Violation(kInvalidValue, "a copy has the wrong memory on one side");
}

int CheckShape(const Kernel& kernel, Dim3 grid, Dim3 block) {
  const std::array<unsigned, 3> blocks = {grid.x, grid.y, grid.z};
  for (int axis = 0; axis < 3; ++axis) {
    if (blocks[axis] == 0 ||
        std::cmp_greater(blocks[axis], driver.attributes[kMaxGridX + axis])) {
      return Violation(kInvalidValue, "the grid is empty or too large");
    }
  }
  const uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > kernel.max_threads || threads > 1024 ||
      block.z > 64) {
    return Violation(kInvalidValue, "the block is empty or too large");
  }
  return 0;
}

struct KernelNode {
  Handle function;
  Dim3 grid;
  Dim3 block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
};

int AddLaunch(const KernelNode& node, Work& work) {
  const Object* const function = Find(node.function, Kind::kFunction);
  if (function == nullptr || node.shared_bytes != 0 || node.extra != nullptr) {
    return Violation(kInvalidValue, "a launch has no function, or extras");
  }
  const Kernel& kernel = *static_cast<const Kernel*>(function->pointer);
  const Dim3 grid = node.grid;
  const Dim3 block = node.block;
  if (const int result = CheckShape(kernel, grid, block)) return result;
  std::vector<std::vector<char>> values;
  for (size_t k = 0; k < kernel.parameter_count; ++k) {
    const char* const bytes = static_cast<const char*>(node.arguments[k]);
    values.emplace_back(bytes, bytes + kernel.parameters[k].bytes);
    if (!kernel.parameters[k].is_pointer) continue;
    const char* const pointer = *static_cast<char**>(node.arguments[k]);
    if (pointer != nullptr && !IsOnDevice(pointer, 0)) {
      return Violation(kInvalidValue,
                       "a kernel's pointer is not on its device");
    }
  }
  work.emplace_back([&kernel, grid, block, values]() mutable {
    std::vector<void*> pointers;
    for (std::vector<char>& value : values) pointers.push_back(value.data());
    ++driver.counts["kernels"];
    driver.counts["atomics"] += RunGrid(kernel, grid, block, pointers.data());
  });
  return 0;
}

int LoadModule(Handle* module, const char* image) {
  ImageHeader header{};
  std::memcpy(&header, image, sizeof(header));
  if (header.magic != ImageHeader::kMagic) return kInvalidImage;
  const int major = driver.attributes[kMajor];
  if (header.architecture > 10 * major + driver.attributes[kMinor] ||
      (!header.is_ptx && header.architecture / 10 != major)) {
    return kNoBinary;
  }
  const ScratchFile file(std::string(image + sizeof(header), header.bytes));
  void* const library = dlopen(file.path().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return Violation(kInvalidImage, dlerror());
  Create(module, Kind::kModule).pointer = library;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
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

int64_t CudaDoubleCount(const char* what) {
  const std::lock_guard lock(driver.mutex);
  driver.counts["objects"] =
      static_cast<int64_t>(driver.objects.size() + driver.memory.allocations());
  return driver.counts[what];
}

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
    driver.initialized = true;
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

int cuModuleLoadData(Handle* module, const char* image) {
  return Serve(__func__, [&] { return LoadModule(module, image); });
}

int cuModuleUnload(Handle module) {
  return Destroy(__func__, module, Kind::kModule);
}

int cuModuleGetFunction(Handle* function, Handle module, const char* name) {
  return Serve(__func__, [&] {
    return With(module, Kind::kModule, [&](Object& library) {
      void* const kernel =
          dlsym(library.pointer, ("emulated_" + std::string(name)).c_str());
      if (kernel == nullptr) return kNotFound;
      Object& object = Create(function, Kind::kFunction);
      object.pointer = kernel;
      object.module = module;
      return 0;
    });
  });
}

int cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y,
                   unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, Handle stream,
                   void** arguments, void** extra) {
  return Serve(__func__, [&] {
    return With(stream, Kind::kStream, [&](Object& object) {
      return AddLaunch({function,
                        {grid_x, grid_y, grid_z},
                        {block_x, block_y, block_z},
                        shared_bytes,
                        arguments,
                        extra},
                       object.work);
    });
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
  return Serve(__func__, [&] {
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
      object.time = std::make_shared<decltype(object.time)::element_type>();
      return Enqueue(stream, [time = object.time] {
        *time = std::chrono::steady_clock::now();
      });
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

int cuGraphCreate(Handle* graph, unsigned) {
  return Serve(__func__, [&] {
    Create(graph, Kind::kGraph);
    return 0;
  });
}

// A node's handle is its place in the chain, from 1.
int cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* follows,
                            size_t count, const KernelNode* kernel) {
  return Serve(__func__, [&] {
    return With(graph, Kind::kGraph, [&](Object& object) {
      if (count > 1 || (count == 0 ? 0 : *follows) != object.work.size()) {
        return Violation(kInvalidValue, "a graph's kernels form no chain");
      }
      *node = object.work.size() + 1;
      return AddLaunch(*kernel, object.work);
    });
  });
}

int cuGraphInstantiateWithFlags(Handle* replay, Handle graph, uint64_t) {
  return Serve(__func__, [&] {
    return With(graph, Kind::kGraph, [&](Object& object) {
      Create(replay, Kind::kReplay).work = object.work;
      return 0;
    });
  });
}

int cuGraphLaunch(Handle replay, Handle stream) {
  return Serve(__func__, [&] {
    return With(replay, Kind::kReplay, [&](Object& object) {
      return Enqueue(stream, [work = object.work] {
        for (const auto& step : work) step();
      });
    });
  });
}

int cuGraphDestroy(Handle graph) {
  return Destroy(__func__, graph, Kind::kGraph);
}

int cuGraphExecDestroy(Handle replay) {
  return Destroy(__func__, replay, Kind::kReplay);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace cuda_double
