// Dead-code elimination: drops stores that no result depends on, nodes that are
// left with nothing to do, and containers that nothing uses. Exact.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/prune.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

void AddReads(const Graph& graph, const Node& node, DataSet& reads) {
  for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
    const Expr& expr = graph.exprs()[id];
    if (expr.op == Op::kLoad) reads.insert(expr.data());
  }
}

// The containers from which a value can reach an argument or a call, or steer
// control, wherever they are written. A counter that feeds only itself is not
// one.
DataSet UsefulData(const Graph& graph) {
  const ExprSet in_calls = TermsOfCalls(graph);
  std::vector<ExprId> work(in_calls.begin(), in_calls.end());
  absl::flat_hash_map<DataId, std::vector<ExprId>> inputs;
  ForEachNode(graph.body(), [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) {
      for (const ExprId root : Roots(node)) work.push_back(root);
      return;
    }
    for (const Store& store : tasklet->stores) {
      const DataId data = store.target.data;
      std::vector<ExprId>& list =
          graph.data(data).storage == Storage::kArgument ? work : inputs[data];
      list.push_back(store.value);
      list.insert(list.end(), store.target.indices.begin(),
                  store.target.indices.end());
    }
  });
  DataSet useful;
  std::vector<bool> seen(graph.exprs().size());
  while (!work.empty()) {
    const ExprId id = work.back();
    work.pop_back();
    if (seen[Index(id)]) continue;
    seen[Index(id)] = true;
    CountVisits(1);
    const Expr& expr = graph.exprs()[id];
    work.insert(work.end(), expr.operands.begin(), expr.operands.end());
    if (expr.op == Op::kLoad && useful.insert(expr.data()).second) {
      const std::vector<ExprId>& more = inputs[expr.data()];
      work.insert(work.end(), more.begin(), more.end());
    }
  }
  return useful;
}

// Walks backwards, with the set of containers that may still be read.
class Sweeper {
 public:
  explicit Sweeper(Graph& graph) : graph_(graph), useful_(UsefulData(graph)) {}

  size_t stores_removed() const { return stores_removed_; }
  size_t nodes_removed() const { return nodes_removed_; }

  // A store directly in `block` ends the life of a scalar among `own_locals`.
  void Sweep(Block& block, bool is_dataflow, const DataSet& own_locals = {}) {
    for (auto node = block.rbegin(); node != block.rend(); ++node) {
      if (auto* tasklet = node->As<Tasklet>()) {
        SweepStores(*tasklet, own_locals);
      } else if (auto* map = node->As<Map>()) {
        for (const DataId local : map->locals) live_.erase(local);
        Sweep(map->body, true, {map->locals.begin(), map->locals.end()});
      } else {
        if (node->As<Loop>() || node->As<While>() || IsCall(*node)) {
          ForEachNode({&*node, 1},
                      [&](const Node& x) { AddReads(graph_, x, live_); });
        }
        if (IsCall(*node)) continue;
        for (Block* body : Bodies(*node)) {
          Sweep(*body, is_dataflow || node->As<State>());
        }
      }
      // What is about to be pruned keeps nothing alive.
      if (!is_dataflow || !DoesNothing(graph_, *node)) {
        AddReads(graph_, *node, live_);
      }
    }
    if (is_dataflow) nodes_removed_ += Prune(graph_, block);
  }

 private:
  void SweepStores(Tasklet& tasklet, const DataSet& own_locals) {
    DataSet stored;
    stores_removed_ += std::erase_if(tasklet.stores, [&](const Store& store) {
      const DataId data = store.target.data;
      const bool is_first = stored.insert(data).second;
      if (is_first && WritesBack(store)) return true;
      return graph_.data(data).storage != Storage::kArgument &&
             !(live_.contains(data) && useful_.contains(data));
    });
    for (const Store& store : tasklet.stores) {
      if (!store.accumulates && store.target.indices.empty() &&
          own_locals.contains(store.target.data)) {
        live_.erase(store.target.data);
      }
    }
  }

  bool WritesBack(const Store& store) const {
    const Expr& value = graph_.exprs()[store.value];
    return !store.accumulates && value.op == Op::kLoad &&
           MemletOf(value) == store.target;
  }

  Graph& graph_;
  const DataSet useful_;
  DataSet live_;
  size_t stores_removed_ = 0;
  size_t nodes_removed_ = 0;
};

void EliminateDeadCode(Graph& graph, PassContext& context) {
  Sweeper sweeper(graph);
  sweeper.Sweep(graph.body(), /*is_dataflow=*/false);
  const size_t containers = RemoveUnusedData(graph);
  if (sweeper.stores_removed() + sweeper.nodes_removed() + containers == 0) {
    return;
  }
  context.Note(absl::StrCat("remove ", sweeper.stores_removed(), " stores, ",
                            sweeper.nodes_removed(), " nodes and ", containers,
                            " containers"));
}

// Each loop is read once more before its body is swept, and each level of
// nesting may search what lies below it for calls.
Work WorkOfDeadCodeElimination(const Census& c, const PassSettings&) {
  const Work seen{0, c.pooled + 8, c.pooled + 8};
  return WorkOfNewBlocks(c) +
         InPlace(seen + Walks(6 + std::min(c.loops, c.depth), c) +
                     Work{3 * c.depth * c.nodes} + Distances(2 * c.ranges, c),
                 1, c);
}

}  // namespace

Pass DeadCodeElimination() {
  return MakePass("dead-code-elimination", PassKind::kIntrastate,
                  "removes what no result depends on", EliminateDeadCode,
                  WorkOfDeadCodeElimination);
}

}  // namespace mechfuse
