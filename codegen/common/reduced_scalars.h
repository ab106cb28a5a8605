// The scalars for which each lane or thread of a map can keep a partial result
// in a register, to be combined once the map has ended.
#ifndef MECHFUSE_CODEGEN_COMMON_REDUCED_SCALARS_H_
#define MECHFUSE_CODEGEN_COMMON_REDUCED_SCALARS_H_

#include <vector>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

struct ReducedScalar {
  DataId data;
  Op reduction;
};

// Those from outside `map` that its body only accumulates to, and by one
// operation. They are in the order of their first stores.
std::vector<ReducedScalar> ReducedScalars(const Graph& graph, const Map& map);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_REDUCED_SCALARS_H_
