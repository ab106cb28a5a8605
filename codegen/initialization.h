// Which transients must really be zero when a run starts.
#ifndef MECHFUSE_CODEGEN_INITIALIZATION_H_
#define MECHFUSE_CODEGEN_INITIALIZATION_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Leaves out a transient only if it is proved that every element that is read
// has been written earlier in the same run.
absl::flat_hash_set<DataId> TransientsToZero(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_INITIALIZATION_H_
