// The branch by which guarded algebra returns to the plain formulas:
//
//   if not risk < 1e200 { ... }      with `risk` a scalar local
//
// It is rarely taken, so passes neither count, hoist nor speculate its work.
// It is known by this shape, which survives the text form. A branch that has it
// by chance is only optimised less.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_FALLBACK_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_FALLBACK_H_

#include <optional>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

inline constexpr double kRiskLimit = 1e200;

Node MakeFallback(Graph& graph, DataId risk, Tasklet plain);

// The local that `node` tests, if it is such a branch.
std::optional<DataId> RiskOfFallback(const Graph& graph, const Node& node);

// As ForEachNode, but passes over the bodies of such branches.
void ForEachOrdinaryNode(const Graph& graph, absl::Span<const Node> nodes,
                         absl::FunctionRef<void(const Node&)> visit);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_FALLBACK_H_
