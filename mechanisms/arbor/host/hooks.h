// The functions that Arbor calls.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_HOOKS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_HOOKS_H_

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

void Initialize(const Type& type, abi::Pack* pack);

// `initialize` calls the above with its type. Nothing else differs between
// mechanisms, since from then on a pack leads to all that its hooks need.
abi::Interface CpuInterface(abi::Method* initialize);

// The same for Arbor's GPU back end (gpu/gpu_hooks.cc), if the type's library
// has GPU code. Nothing of CUDA is loaded until Arbor calls the first.
void InitializeOnGpu(const Type& type, abi::Pack* pack);
abi::Interface GpuInterface(abi::Method* initialize);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_HOOKS_H_
