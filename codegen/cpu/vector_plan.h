// The choices that shape a vectorised map's code. None changes a result, but
// for the rounding of a sum that the map's iterations share.
#ifndef MECHFUSE_CODEGEN_CPU_VECTOR_PLAN_H_
#define MECHFUSE_CODEGEN_CPU_VECTOR_PLAN_H_

#include <optional>
#include <vector>

#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether the schedule of `map` allows lanes, and it holds no other map and
// nothing that vectors cannot hold.
bool CanVectorize(const Graph& graph, const Map& map, int lanes);

// A masked loop takes any iterations, one vector at a time. An unmasked loop
// may come before it, at the price of compiling the body again.
struct VectorPlan {
  int parts = 0;  // The unmasked loop's vectors for each trip; 0 for no loop.
  bool compact = false;    // Math is called, and not written out.
  bool in_pieces = false;  // Long tasklets are cut up (pieces.h).
  bool has_tail = true;  // Whether any iterations are left for the masked loop.
  // A guard that comes before any effect. Where it fails, the unmasked loop
  // leaves its trip to the masked one. So it holds no call, around which the
  // compiler would keep its values out of the registers.
  const Node* leaving_guard = nullptr;
  std::vector<Memlet> prefetched;  // The foremost access of each stream.
};

VectorPlan PlanVectors(const Graph& graph, const Map& map, int lanes,
                       const CpuOptions& options);

// The value that the condition is expected to have in all lanes, if the branch
// states one and its rare side is long enough to be worth jumping over.
std::optional<bool> UsualOutcome(const Graph& graph, const Branch& branch);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_VECTOR_PLAN_H_
