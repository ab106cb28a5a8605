// What one mechanism does in each of Arbor's hooks, in either semantics.
#ifndef MECHFUSE_MECHANISMS_ARBOR_MEMBER_HOOKS_H_
#define MECHFUSE_MECHANISMS_ARBOR_MEMBER_HOOKS_H_

#include <array>

#include "mechfuse/mechanisms/arbor/description.h"

namespace mechfuse::arbor {

using HookBlocks = std::array<Block, kHooks>;

// Shared arrays are still indexed by instance here, and tables are not built.
HookBlocks LowerHooks(lowering::Instance& instance);

// Adds the building of tables and, to initialisation, which of Arbor's two
// calls it answers.
void CompleteHooks(lowering::Instance& instance, int member,
                   const Description& description, fusion::Ports& ports,
                   HookBlocks& hooks);

// The ABI has no time, so a mechanism that reads `t` sums its steps in this.
inline Memlet ClockOf(lowering::Instance& instance) {
  return instance.Auxiliary("clock.t");
}

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_MEMBER_HOOKS_H_
