// Which of a vectorised map's locals need a value for each lane.
#ifndef MECHFUSE_CODEGEN_CPU_VARYING_LOCALS_H_
#define MECHFUSE_CODEGEN_CPU_VARYING_LOCALS_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The locals of `map`, which holds no other map, whose contents may depend on
// its last iterator: through a value, an index, or the control flow around a
// store.
absl::flat_hash_set<DataId> VaryingLocals(const Graph& graph, const Map& map);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_VARYING_LOCALS_H_
