#include "mechfuse/transforms/common/contiguity.h"

#include <algorithm>
#include <cstdlib>

#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {

void ForEachInnermostMap(Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  ForEachDataflowBlock(graph, [&](Block& block, const Place&) {
    for (Node& node : block) {
      if (!node.As<Map>()) continue;
      bool innermost = true;
      ForEachNode(node.As<Map>()->body,
                  [&](Node& inner) { innermost &= !inner.As<Map>(); });
      if (innermost) visit(node);
    }
  });
}

std::optional<size_t> UnitDimension(const Graph& graph, const Data& data) {
  if (data.shape.empty()) return std::nullopt;
  if (data.strides.empty()) return data.shape.size() - 1;
  for (size_t i = data.strides.size(); i-- > 0;) {
    if (graph.exprs().AsConstant(data.strides[i]) == Value::Int(1)) return i;
  }
  return std::nullopt;
}

std::optional<size_t> SteppedDimension(const Graph& graph, const Memlet& memlet,
                                       const Range& range) {
  std::optional<size_t> stepped;
  for (size_t i = 0; i < memlet.indices.size(); ++i) {
    if (!Mentions(graph, memlet.indices[i], {range})) continue;
    const Affine index = Affine::Of(graph.exprs(), memlet.indices[i]);
    if (stepped ||
        std::abs(CoefficientOf(graph.exprs(), index, range.iterator)) != 1) {
      return std::nullopt;
    }
    stepped = i;
  }
  return stepped;
}

bool IsContiguous(const Graph& graph, const Memlet& memlet,
                  const Range& range) {
  const std::optional<size_t> unit =
      UnitDimension(graph, graph.data(memlet.data));
  return unit && SteppedDimension(graph, memlet, range) == unit;
}

size_t Winner(const std::vector<int>& votes, size_t incumbent) {
  const auto best = std::max_element(votes.begin(), votes.end());
  return *best > votes[incumbent] ? best - votes.begin() : incumbent;
}

Work WorkOfVoting(const Census& c) {
  return Work{(2 + c.scope) * c.nodes} + WorkOfAccesses(c) +
         Proofs(2 * c.indices * c.scope, c);
}

}  // namespace mechfuse
