// A CUDA program's kernels, loaded on one GPU, with the stream and memory that
// one call leaves for the next.
#ifndef MECHFUSE_RUNTIME_CUDA_MODULE_H_
#define MECHFUSE_RUNTIME_CUDA_MODULE_H_

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/cuda/launch.h"

namespace mechfuse {
struct CompiledGraph;
}  // namespace mechfuse

namespace mechfuse::cuda {

// What one call needs for itself. A later call reuses it.
struct Workspace {
  LaunchQueue queue;
  Memory error_word;
  std::vector<Memory> arrays;  // By Index(id): transients, copies, locals.
};

class Module {
 public:
  struct Kernel {
    const CudaKernel* description;
    Handle function;
    absl::flat_hash_set<DataId> written;
  };

  // `kernels` must outlive the result.
  static absl::StatusOr<std::shared_ptr<Module>> Load(
      const Device& device, const std::vector<CudaKernel>& kernels,
      const std::string& cubin);

  const Device& device() const { return device_; }
  const Kernel& KernelOf(const Node& node) const { return kernels_.at(&node); }

  // The workspace that was given back last, or a new one.
  absl::StatusOr<std::unique_ptr<Workspace>> Take();
  void Give(std::unique_ptr<Workspace> workspace);

 private:
  explicit Module(const Device& device) : device_(device) {}

  Device device_;
  Owned handle_;
  absl::flat_hash_map<const Node*, Kernel> kernels_;
  std::mutex mutex_;
  std::unique_ptr<Workspace> spare_;
};

// A program's cubins have the compact kernels (codegen/cuda/generator.h). The
// general ones are compiled when a call first needs them.
enum class Form { kCompact, kGeneral };

// What launching needs to know of a program, beside its source and cubins.
struct Executable {
  std::vector<CudaKernel> kernels;
  CudaTuning tuning;
  absl::flat_hash_set<DataId> accessed;
  absl::flat_hash_set<DataId> written;
  std::vector<std::string> nvrtc_folders;

  mutable std::mutex mutex;
  mutable std::map<std::pair<Handle, Form>, std::shared_ptr<Module>> modules;
};

// Loads, once for each device, a cubin that the device can run, and compiles
// one if the program has none.
absl::StatusOr<std::shared_ptr<Module>> ModuleOn(const Device& device,
                                                 const CompiledGraph& program,
                                                 Form form);

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_MODULE_H_
