// How the threads of a map add to the containers that they contend for.
#ifndef MECHFUSE_CODEGEN_CUDA_SUMS_H_
#define MECHFUSE_CODEGEN_CUDA_SUMS_H_

#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Each is right for any contended sum; they differ in speed.
enum class SumMethod : uint8_t {
  kAtomic,
  // Neighbouring threads tend to share a target, as through a sorted index, so
  // they add within the warp first.
  kWarp,
};

using SumMethods = absl::flat_hash_map<DataId, SumMethod>;

// Leaves out what plain additions serve: locals, and data of which each
// iteration has its own elements.
SumMethods ChooseSumMethods(const Graph& graph, const Map& map);

// The same for the array arguments of all maps, where each thread runs its
// slice of one map after another. Nothing if the graph does more with a
// contended array than add to it, since a thread would see the others' partial
// sums.
std::optional<SumMethods> ChooseSumMethods(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_SUMS_H_
