// The GPU code of a catalogue that was built ahead of time.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_

#include <vector>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_code.h"

namespace mechfuse::arbor {

class BuiltGpuLibrary final : public GpuLibrary {
 public:
  const GpuModule& SetUp(const Type& type, int architecture) override;
  // The first that has them all.
  const GpuModule& Steps(const std::vector<Group>& groups,
                         int architecture) override;

  std::vector<GpuModule> set_ups;
  std::vector<GpuModule> steps;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_BUILT_LIBRARY_H_
