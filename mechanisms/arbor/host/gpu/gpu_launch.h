// One launch of a hook's kernel, bound to all the instances that it runs.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_LAUNCH_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_LAUNCH_H_

#include <cstdint>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_code.h"
#include "mechfuse/mechanisms/arbor/host/job.h"

namespace mechfuse::arbor {

// What the host needs to know of a pack, whose tables are on the device.
struct PackOnGpu {
  PackOnGpu(const cuda::Gpu& device, const Type& type, const abi::Pack& pack);
  PackOnGpu(const PackOnGpu&) = delete;
  PackOnGpu& operator=(const PackOnGpu&) = delete;

  std::vector<double*> parameters;
  std::vector<double*> state_vars;
  std::vector<abi::IonState> ion_states;
  std::vector<int> nodes;
  abi::Pack for_kernels;   // With those tables.
  abi::Pack for_grouping;  // And with those nodes too.
};

// A group, on the CVs where it runs.
struct GpuJob {
  GpuJob(const cuda::Gpu& device, Group types,
         std::vector<const PackOnGpu*> members,
         const std::vector<InstanceRun>& runs);

  Group group;
  std::vector<const PackOnGpu*> packs;
  std::vector<int> cvs;  // Of each thread.
  // By member: its first instance, and how far from it each thread's is. That
  // is null if they are consecutive.
  std::vector<int64_t> firsts;
  std::vector<cuda::Owned> offsets;
};

const GpuKernel& KernelOf(const GpuModule& module, Hook hook,
                          const GpuJob& job);

class GpuLaunch {
 public:
  // No two jobs may share a CV.
  GpuLaunch(const cuda::Gpu& device, const GpuModule& module, Hook hook,
            const std::vector<const GpuJob*>& jobs);

  bool is_empty() const { return blocks_ == 0; }
  const GpuModule& module() const { return *module_; }

  // `owner` is Arbor's pack, from whose hook this runs. If an instance can
  // fail, it waits for the GPU, and throws std::runtime_error if one did.
  void Run(const abi::Pack& owner, bool is_first_init = false,
           const abi::EventStream& events = {});

 private:
  std::vector<uint64_t> RecordOf(const GpuJob& job, size_t kernel_set);
  // Returns how many there are.
  size_t AddTableSets(const GpuJob& job, std::vector<uint64_t>& record);
  uint64_t Keep(const cuda::Owned& memory);

  cuda::Gpu device_;
  const GpuModule* module_;
  Hook hook_;
  cuda::Handle function_ = nullptr;
  CudaTuning shape_;
  int64_t blocks_ = 0;
  int64_t instances_ = 0;
  trace::Kind kind_;
  std::vector<uint64_t> argument_;  // The words, or else their address.
  cuda::Owned fault_;
  std::vector<cuda::Owned> kept_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_LAUNCH_H_
