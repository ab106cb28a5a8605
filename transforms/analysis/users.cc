#include "mechfuse/transforms/analysis/users.h"

#include "mechfuse/graph/accesses.h"

namespace mechfuse {
namespace {

void Add(const Graph& graph, const Node& node, DataId data, AccessKind kind,
         Users& users) {
  if (graph.data(data).storage != Storage::kTransient) return;
  std::vector<User>& list = users[data];
  if (list.empty() || list.back().node != &node) list.push_back({&node});
  if (kind != AccessKind::kWrite) list.back().reads = true;
  if (kind != AccessKind::kRead) list.back().writes = true;
}

void Collect(const Graph& graph, const Block& block, Users& users) {
  for (const Node& node : block) {
    if (node.As<Map>() || node.As<Tasklet>()) {
      for (const Access& access : CollectAccesses(graph, {&node, 1})) {
        Add(graph, node, access.memlet.data, access.kind, users);
      }
      continue;
    }
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      if (const Expr& expr = graph.exprs()[id]; expr.op == Op::kLoad) {
        Add(graph, node, expr.data(), AccessKind::kRead, users);
      }
    }
    for (const Block* body : Bodies(node)) Collect(graph, *body, users);
  }
}

}  // namespace

Users FindUsers(const Graph& graph) {
  Users users;
  if (!graph.DataIds(Storage::kTransient).empty()) {
    Collect(graph, graph.body(), users);
  }
  return users;
}

}  // namespace mechfuse
