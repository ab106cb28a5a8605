// The choices that shape a vectorised map's code. None changes a result.
#ifndef MECHFUSE_CODEGEN_VECTOR_PLAN_H_
#define MECHFUSE_CODEGEN_VECTOR_PLAN_H_

#include <optional>

#include "mechfuse/codegen/cpu.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether `map` holds no other map, and has nothing that vectors cannot hold.
bool CanVectorize(const Graph& graph, const Map& map, int lanes);

// A masked loop takes any iterations, one vector at a time. An unmasked loop
// may come before it, at the price of compiling the body again.
struct VectorPlan {
  int parts = 0;  // The unmasked loop's vectors for each trip; 0 for no loop.
  bool compact = false;  // Math is called, and not written out.
};

VectorPlan PlanVectors(const Graph& graph, const Map& map, int lanes,
                       const CpuOptions& options);

// A guard keeps a long formula for values of extreme size, as in `if not risk <
// 1e200` or the other side of `if abs(v) <= 400`. For one of those, this is the
// value that its condition is expected to have in all lanes.
std::optional<bool> UsualOutcome(const Graph& graph, const Branch& branch);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_VECTOR_PLAN_H_
