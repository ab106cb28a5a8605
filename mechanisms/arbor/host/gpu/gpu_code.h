// Compiled GPU kernels, and what they expect of a launch.
//
// A module has one CUDA kernel for each hook, which serves all of its groups,
// and so takes the registers of the heaviest. If some need far fewer, a second
// kernel, whose name ends in "_light", serves those alone. A launch runs
// several jobs (gpu_launch.h), each on its own blocks. Its argument is 64-bit
// words: the number of jobs; for each job, its first block and where its record
// starts; and then the records.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_CODE_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_CODE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "mechfuse/codegen/cuda/tuning.h"
#include "mechfuse/mechanisms/arbor/host/library.h"
#include "mechfuse/runtime/cuda/gpu.h"

namespace mechfuse::arbor {

// Up to this many words go with the launch, within CUDA's 4 kB, and cost the
// kernel no global load. A kernel whose name ends in "_far" reads more from
// memory.
inline constexpr size_t kNearWords = 496;

// The start of a record. A word for each member follows: the instance of each
// thread, or null for consecutive ones. Then comes an address for each port.
enum GpuRecord : uint8_t {
  kKernelSetWord,
  kCountWord,
  // For tables that depend on temperature: the set that each thread uses, and
  // the CV whose temperature each set has.
  kTableSetsWord,
  kTableCvsWord,
  kMemberWords,
};

// The second argument of each kernel.
struct GpuCall {
  double dt;
  double steady_dt;
  int64_t is_first_init;
  int64_t detectors;
  const abi::Event* events;
  int64_t event_count;
  double* const* noise;
  int* fault;  // Gets 1 + a position in GpuModule::faults.
};

// In doubles. No two tables share a line of the GPU's cache.
inline int64_t RoomOfTable(const Port& port) {
  return (port.index + port.per_instance + 15) / 16 * 16;
}

struct GpuKernel {
  std::vector<Port> ports;  // None if the hook has nothing to do.
  bool can_fail = false;
  bool has_table_sets = false;
  // Instances read what others on their CV write, so one thread takes them all.
  bool takes_whole_cvs = false;
  bool is_light = false;
};

struct GpuKernelSet {
  Group group;
  std::array<GpuKernel, kHooks> kernels;
};

struct GpuModule {
  std::vector<GpuKernelSet> kernel_sets;
  std::vector<std::string> faults;
  std::vector<cuda::Image> images;
  CudaTuning tuning;  // What its kernels were compiled for.
  // The words that the kernels of each hook take with the launch.
  std::array<size_t, kHooks> near_words{};

  // Throws std::runtime_error if no image suits the GPU.
  cuda::Handle KernelOn(const cuda::Gpu& gpu, const std::string& name) const;
};

// Whether the mechanism may run in one launch with others, from their hooks.
inline bool SharesLaunches(abi::Kind kind, const TypeTraits& traits) {
  return kind == abi::Kind::kDensity && traits.unfusable_reason.empty();
}

// The GPU's counterpart of Library. These throw std::runtime_error.
class GpuLibrary {
 public:
  virtual ~GpuLibrary() = default;

  virtual const GpuModule& SetUp(const Type& type, int architecture) = 0;
  // A module that has at least these.
  virtual const GpuModule& Steps(const std::vector<Group>& groups,
                                 int architecture) = 0;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_CODE_H_
