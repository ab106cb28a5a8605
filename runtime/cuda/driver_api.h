// The part of CUDA's driver API that mechfuse calls, without cuda.h. Built
// catalogues carry a copy, so it uses only the standard library.
//
// Each symbol is the one that cuda.h makes of the documented name; the plain
// names of those that end in _v2 are older functions with other parameters.
#ifndef MECHFUSE_RUNTIME_CUDA_DRIVER_API_H_
#define MECHFUSE_RUNTIME_CUDA_DRIVER_API_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace mechfuse::cuda {

using Address = std::uint64_t;  // CUdeviceptr.
using Handle = void*;           // A context, module, function, stream or graph.

// CUDA_SUCCESS
inline constexpr int kSuccess = 0;
// CUDA_ERROR_OUT_OF_MEMORY
inline constexpr int kOutOfMemory = 2;
// CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X
inline constexpr int kMaxGridX = 5;
// CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y
inline constexpr int kMaxGridY = 6;
// CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z
inline constexpr int kMaxGridZ = 7;
// CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
inline constexpr int kMultiprocessors = 16;
// CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
inline constexpr int kMajorVersion = 75;
// CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
inline constexpr int kMinorVersion = 76;
// CU_POINTER_ATTRIBUTE_MEMORY_TYPE
inline constexpr int kMemoryType = 2;
// CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
inline constexpr int kOwningDevice = 9;
// CU_MEMORYTYPE_DEVICE
inline constexpr int kDeviceMemory = 2;
// CU_STREAM_NON_BLOCKING
inline constexpr int kNonBlocking = 1;

// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  Handle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** arguments;
  void** extra;
  Handle library_kernel;
  Handle context;
};

struct Library {
  void* handle;
  void* (*find)(void* handle, const char* symbol);  // As dlsym.
  const char* missing = nullptr;  // A symbol that was not found.
};

// A function of the driver. It returns a CUresult.
template <typename... Parameters>
struct Entry {
  using Function = int(Parameters...);

  Entry(Library& library, const char* symbol)
      : name(symbol),
        call(reinterpret_cast<Function*>(library.find(library.handle, name))) {
    if (call == nullptr) library.missing = name;
  }

  const char* name;
  Function* call;
};

// Make it as DriverApi{{handle, dlsym}}, and then look at `library.missing`.
struct DriverApi {
  Library library;

  Entry<unsigned> init{library, "cuInit"};
  // 12010 for CUDA 12.1. It needs no cuInit.
  Entry<int*> release{library, "cuDriverGetVersion"};
  Entry<int, const char**> error_name{library, "cuGetErrorName"};
  Entry<int, const char**> error_text{library, "cuGetErrorString"};

  Entry<int*, int> get_device{library, "cuDeviceGet"};
  Entry<int*, int, int> device_attribute{library, "cuDeviceGetAttribute"};
  Entry<Handle*, int> retain_context{library, "cuDevicePrimaryCtxRetain"};
  Entry<Handle> push_context{library, "cuCtxPushCurrent_v2"};
  Entry<Handle*> pop_context{library, "cuCtxPopCurrent_v2"};
  Entry<Handle*> current_context{library, "cuCtxGetCurrent"};
  Entry<int*> current_device{library, "cuCtxGetDevice"};

  Entry<Handle*, const void*> load_module{library, "cuModuleLoadData"};
  Entry<Handle> unload_module{library, "cuModuleUnload"};
  Entry<Handle*, Handle, const char*> get_function{library,
                                                   "cuModuleGetFunction"};
  // The function, the grid, the block, shared bytes, the stream, pointers to
  // the arguments, and null.
  Entry<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        unsigned, Handle, void**, void**>
      launch{library, "cuLaunchKernel"};

  Entry<Address*, std::size_t> allocate{library, "cuMemAlloc_v2"};
  Entry<Address> free{library, "cuMemFree_v2"};
  Entry<Address, const void*, std::size_t, Handle> upload{
      library, "cuMemcpyHtoDAsync_v2"};
  Entry<void*, Address, std::size_t, Handle> download{library,
                                                      "cuMemcpyDtoHAsync_v2"};
  // In the default stream. The host's memory is free again when they return.
  Entry<Address, const void*, std::size_t> upload_now{library,
                                                      "cuMemcpyHtoD_v2"};
  Entry<void*, Address, std::size_t> download_now{library, "cuMemcpyDtoH_v2"};
  Entry<Address, unsigned char, std::size_t, Handle> fill{library,
                                                          "cuMemsetD8Async"};
  // Unlike cuPointerGetAttribute, it answers zeros for plain host memory, and
  // needs no context.
  Entry<unsigned, int*, void**, Address> pointer_attributes{
      library, "cuPointerGetAttributes"};

  Entry<Handle*, unsigned> create_stream{library, "cuStreamCreate"};
  Entry<Handle> destroy_stream{library, "cuStreamDestroy_v2"};
  Entry<Handle> synchronize{library, "cuStreamSynchronize"};

  Entry<Handle*, unsigned> create_event{library, "cuEventCreate"};
  Entry<Handle> destroy_event{library, "cuEventDestroy_v2"};
  Entry<Handle, Handle> record_event{library, "cuEventRecord"};
  Entry<Handle> await_event{library, "cuEventSynchronize"};
  // Not the _v2 of recent releases, which older drivers lack.
  Entry<float*, Handle, Handle> elapsed_time{library, "cuEventElapsedTime"};

  Entry<Handle*, unsigned> create_graph{library, "cuGraphCreate"};
  // The new node, the graph, the nodes that it follows, and their number.
  Entry<Handle*, Handle, const Handle*, std::size_t, const KernelNode*>
      add_kernel{library, "cuGraphAddKernelNode_v2"};
  Entry<Handle*, Handle, std::uint64_t> instantiate{
      library, "cuGraphInstantiateWithFlags"};
  Entry<Handle> destroy_graph{library, "cuGraphDestroy"};
  Entry<Handle, Handle> replay{library, "cuGraphLaunch"};
  Entry<Handle> destroy_replay{library, "cuGraphExecDestroy"};
};

// A CUresult, and the function that gave it.
struct [[nodiscard]] Outcome {
  const char* function = nullptr;
  int result = kSuccess;

  bool ok() const { return result == kSuccess; }
};

inline std::string FailureText(const DriverApi& api, Outcome outcome) {
  const auto describe = [&](const Entry<int, const char**>& entry) {
    const char* text = nullptr;
    return entry.call(outcome.result, &text) == kSuccess && text != nullptr
               ? std::string(text)
               : "error " + std::to_string(outcome.result);
  };
  return std::string("the CUDA driver's ") + outcome.function +
         " failed with " + describe(api.error_name) + ": " +
         describe(api.error_text);
}

// Calls `entry` in `context`, and leaves the thread's own context as it was.
template <typename Function, typename... Arguments>
Outcome CallIn(const DriverApi& api, Handle context, const Function& entry,
               Arguments... arguments) {
  const Outcome pushed{api.push_context.name, api.push_context.call(context)};
  if (!pushed.ok()) return pushed;
  const Outcome called{entry.name, entry.call(arguments...)};
  Handle top = nullptr;
  const Outcome popped{api.pop_context.name, api.pop_context.call(&top)};
  return called.ok() ? popped : called;
}

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_DRIVER_API_H_
