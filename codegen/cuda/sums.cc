#include "mechfuse/codegen/cuda/sums.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/dependence.h"

namespace mechfuse {
namespace {

// Whether the element is likely to stay the same as `iterator` goes on by one.
bool FormsRuns(const Graph& graph, const Memlet& memlet, SymbolId iterator) {
  absl::flat_hash_set<ExprId> moving;
  const auto moves = [&](ExprId id) { return moving.contains(id); };
  for (const ExprId id : graph.exprs().PostOrder(memlet.indices)) {
    const Expr& expr = graph.exprs()[id];
    bool differs = expr.op == Op::kSymbol
                       ? expr.symbol() == iterator
                       : absl::c_any_of(expr.operands, moves);
    if (expr.op == Op::kFloorDiv) differs = false;
    if (expr.op == Op::kLoad) {
      const Data& data = graph.data(expr.data());
      if (data.sorted && !data.unique) differs = false;
    }
    if (differs) moving.insert(id);
  }
  return absl::c_none_of(memlet.indices, moves);
}

}  // namespace

SumMethods ChooseSumMethods(const Graph& graph, const Map& map) {
  const absl::flat_hash_set<DataId> contended = ContendedData(graph, map);
  SumMethods methods;
  ForEachNode(map.body, [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      const DataId id = store.target.data;
      if (!store.accumulates || !contended.contains(id) ||
          graph.data(id).storage == Storage::kLocal) {
        continue;
      }
      SumMethod& method = methods.emplace(id, SumMethod::kAtomic).first->second;
      if (FormsRuns(graph, store.target, map.ranges.back().iterator)) {
        method = SumMethod::kWarp;
      }
    }
  });
  return methods;
}

std::optional<SumMethods> ChooseSumMethods(const Graph& graph) {
  SumMethods methods;
  ForEachNode(graph.body(), [&](const Node& node) {
    if (node.As<Map>() == nullptr) return;
    for (const auto& sum : ChooseSumMethods(graph, *node.As<Map>())) {
      const Data& data = graph.data(sum.first);
      if (data.storage == Storage::kArgument && !data.shape.empty()) {
        methods.insert(sum);
      }
    }
  });
  for (const Access& access : CollectAccesses(graph, graph.body())) {
    if (access.kind != AccessKind::kAccumulate &&
        methods.contains(access.memlet.data)) {
      return std::nullopt;
    }
  }
  return methods;
}

}  // namespace mechfuse
