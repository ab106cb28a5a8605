// Which accesses of a map touch neighbouring memory in neighbouring lanes or
// threads, and the vote by which passes choose a dimension for that.
#ifndef MECHFUSE_TRANSFORMS_COMMON_CONTIGUITY_H_
#define MECHFUSE_TRANSFORMS_COMMON_CONTIGUITY_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Visits the maps that hold no map: those that are vectorised.
void ForEachInnermostMap(Graph& graph, absl::FunctionRef<void(Node&)> visit);

// The dimension of `data` whose stride is one.
std::optional<size_t> UnitDimension(const Graph& graph, const Data& data);

// The one dimension of `memlet` that moves with `range`, if by single steps.
std::optional<size_t> SteppedDimension(const Graph& graph, const Memlet& memlet,
                                       const Range& range);

// Whether consecutive points of `range` touch consecutive elements.
bool IsContiguous(const Graph& graph, const Memlet& memlet, const Range& range);

// The first with the most votes, unless `incumbent` has as many.
size_t Winner(const std::vector<int>& votes, size_t incumbent);

// Bounds a look at each index of an innermost map for each of its ranges.
Work WorkOfVoting(const Census& census);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_CONTIGUITY_H_
