// The functions that Arbor's GPU back end calls. Until it does, nothing of CUDA
// is loaded.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_HOOKS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_HOOKS_H_

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

// As Initialize and CpuInterface. The type's library must have GPU code.
void InitializeOnGpu(const Type& type, abi::Pack* pack);
abi::Interface GpuInterface(abi::Method* initialize);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_GPU_GPU_HOOKS_H_
