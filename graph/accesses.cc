#include "mechfuse/graph/accesses.h"

namespace mechfuse {
namespace {

void Collect(const Graph& graph, absl::Span<const Node> nodes,
             const Scope& scope, bool conditional,
             std::vector<Access>& accesses) {
  for (const Node& node : nodes) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      if (const Expr& expr = graph.exprs()[id]; expr.op == Op::kLoad) {
        accesses.push_back({MemletOf(expr), AccessKind::kRead, scope,
                            conditional, node.location});
      }
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        accesses.push_back(
            {store.target,
             store.accumulates ? AccessKind::kAccumulate : AccessKind::kWrite,
             scope, conditional, store.location});
      }
      continue;
    }
    Scope inner = scope;
    for (const Range& range : RangesOf(node)) inner.push_back(range);
    const bool guards =
        node.As<Branch>() != nullptr || node.As<While>() != nullptr;
    for (const Block* body : Bodies(node)) {
      Collect(graph, *body, inner, conditional || guards, accesses);
    }
  }
}

void CollectWritten(absl::Span<const Node> nodes,
                    absl::flat_hash_set<DataId>& written) {
  for (const Node& node : nodes) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        written.insert(store.target.data);
      }
    }
    for (const Block* body : Bodies(node)) CollectWritten(*body, written);
  }
}

}  // namespace

std::vector<Access> CollectAccesses(const Graph& graph,
                                    absl::Span<const Node> nodes) {
  std::vector<Access> accesses;
  Collect(graph, nodes, {}, false, accesses);
  return accesses;
}

absl::flat_hash_set<DataId> WrittenData(absl::Span<const Node> nodes) {
  absl::flat_hash_set<DataId> written;
  CollectWritten(nodes, written);
  return written;
}

}  // namespace mechfuse
