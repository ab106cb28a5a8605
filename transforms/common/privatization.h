// A transient that carries nothing from one iteration or map to another becomes
// a local of each map that uses it. The dimensions that hold still within an
// iteration are dropped.
#ifndef MECHFUSE_TRANSFORMS_COMMON_PRIVATIZATION_H_
#define MECHFUSE_TRANSFORMS_COMMON_PRIVATIZATION_H_

#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// How large the locals may be.
enum class Room { kRegisters, kWorkspace };

void PrivatizeTransients(Graph& graph, PassContext& context, Room room);

// Bounds its analyses, at all levels of nesting.
Work WorkOfPrivatization(const Census& c);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_PRIVATIZATION_H_
