// Finds what the host must know of a file with NEURON's meaning.
#ifndef MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_
#define MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_

#include <vector>

#include "mechfuse/mechanisms/arbor/member_hooks.h"
#include "mechfuse/mechanisms/lowering/sharing.h"

namespace mechfuse::arbor {

// Once the instance is described, and before its hooks are completed.
std::vector<lowering::Sharing> SharingOf(const lowering::Instance& instance,
                                         const HookBlocks& hooks);

// Once all its arrays are bound.
NeuronTraits TraitsOf(const lowering::Instance& instance,
                      absl::Span<const lowering::Sharing> shared,
                      const fusion::Ports& ports);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_TRAITS_H_
