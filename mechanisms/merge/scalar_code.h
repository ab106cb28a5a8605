// The passes aim at vectors. NEURON runs one instance at a time, and each
// function is a call into the C library that costs dozens of operations.
#ifndef MECHFUSE_MECHANISMS_MERGE_SCALAR_CODE_H_
#define MECHFUSE_MECHANISMS_MERGE_SCALAR_CODE_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse::merge {

// The cost of one run that takes no rare branch, in additions.
int ScalarCost(const Graph& graph, const Block& code);

// A time step is short against most time constants, so exp(-dt/tau) mostly has
// a small argument. Each exp(x) whose x reads one of `steps` (dt, and terms
// made of it) takes a series instead wherever that is exact to rounding.
void ExpandShortSteps(Graph& graph, Block& code,
                      const absl::flat_hash_set<DataId>& steps);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_SCALAR_CODE_H_
