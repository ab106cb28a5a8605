// Branches that are rarely taken, and the guard, which is one of them.
//
// `guarded-algebra` computes results by quick formulas, together with a number,
// the risk. Its guard computes them again by the plain formulas where the quick
// ones may be wrong:
//
//   tasklet { x = quick; risk = ... }
//   if not risk < 1e200 unlikely { x = plain }
#ifndef MECHFUSE_GRAPH_ANALYSIS_GUARD_H_
#define MECHFUSE_GRAPH_ANALYSIS_GUARD_H_

#include <optional>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether `node` is a branch that is unlikely and has no else. Passes neither
// count its work, nor hoist it, nor do it speculatively.
bool IsRare(const Node& node);

// The name of the pass that makes guards.
inline constexpr char kGuardingPass[] = "guarded-algebra";

// As ForEachNode, but passes over the bodies of rare branches.
void ForEachOrdinaryNode(absl::Span<const Node> nodes,
                         absl::FunctionRef<void(const Node&)> visit);

inline constexpr double kRiskLimit = 1e200;

// The risk with which a failed test blames a store of the plain formulas.
constexpr double RiskBlaming(size_t store) {
  return kRiskLimit * static_cast<double>(store + 2);
}

// Builds the `if` shown above. `risk` is a scalar local.
Node MakeGuard(Graph& graph, DataId risk, Tasklet plain);

// The local that holds the risk, if `node` is a guard.
std::optional<DataId> RiskOfGuard(const Graph& graph, const Node& node);

// Whether there is a guard among `nodes`, at any depth.
bool HoldsGuard(const Graph& graph, absl::Span<const Node> nodes);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_GUARD_H_
