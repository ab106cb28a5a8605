// Finds what the host must know of a file with NEURON's meaning.
#ifndef MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_
#define MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_

#include "mechfuse/mechanisms/arbor/member_hooks.h"

namespace mechfuse::arbor {

// Once the instance is described, and before its hooks are completed.
NeuronTraits TraitsOf(const lowering::Instance& instance,
                      const HookBlocks& hooks, const Ports& ports);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_
