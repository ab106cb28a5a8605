#include "mechfuse/transforms/analysis/opaque_calls.h"

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

void ForEachOutermostCall(absl::Span<const Node> nodes,
                          absl::FunctionRef<void(const Block&)> visit) {
  CountVisits(nodes.size());
  for (const Node& node : nodes) {
    for (const Block* body : Bodies(node)) {
      IsCall(node) ? visit(*body) : ForEachOutermostCall(*body, visit);
    }
  }
}

}  // namespace

bool IsCall(const Node& node) {
  const auto* branch = node.As<Branch>();
  return branch != nullptr && !branch->callee.empty();
}

bool HoldsCall(absl::Span<const Node> nodes) {
  bool holds = false;
  ForEachOutermostCall(nodes, [&](const Block&) { holds = true; });
  return holds;
}

DataSet DataOfCalls(const Graph& graph, absl::Span<const Node> nodes) {
  DataSet data;
  ForEachOutermostCall(nodes, [&](const Block& body) {
    for (const Access& access : CollectAccesses(graph, body)) {
      data.insert(access.memlet.data);
    }
  });
  return data;
}

ExprSet TermsOfCalls(const Graph& graph) {
  ExprSet terms;
  ForEachOutermostCall(graph.body(), [&](const Block& body) {
    ForEachNode(body, [&](const Node& node) {
      for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
        terms.insert(id);
      }
    });
  });
  return terms;
}

std::vector<int> SegmentsBetweenCalls(const Block& block) {
  std::vector<int> segments;
  int segment = 0;
  for (const Node& node : block) {
    const int step = HoldsCall({&node, 1}) ? 1 : 0;
    segments.push_back(segment + step);
    segment += 2 * step;
  }
  return segments;
}

}  // namespace mechfuse
