#include "mechfuse/mechanisms/lowering/sites.h"

#include <optional>
#include <utility>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::lowering {

Memlet Sites::AddArray(Graph& graph, Data data) const {
  data.shape = {range_.end};
  return {graph.AddData(std::move(data)),
          {graph.exprs().Symbol(range_.iterator)}};
}

void Sites::Connect(Graph& graph, Block& block) const {
  if (ports_.empty()) return;
  const ExprList own = {graph.exprs().Symbol(range_.iterator)};
  Redirect(graph, absl::MakeSpan(block),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             const auto port = ports_.find(memlet.data);
             if (port == ports_.end() || memlet.indices != own) {
               return std::nullopt;
             }
             return Memlet{memlet.data, {port->second}};
           });
  if (!may_repeat_) return;
  ForEachNode(block, [&](Node& node) {
    if (auto* state = node.As<State>()) ReadBeforeWriting(graph, *state);
  });
}

// Instances on one compartment all see what was there before any of them added
// to it.
void Sites::ReadBeforeWriting(Graph& graph, State& state) const {
  const auto written = WrittenData(state.body);
  Tasklet copies;
  std::map<ExprId, ExprId> copy_of;
  RewriteExprs(graph, absl::MakeSpan(state.body), [&](ExprId, ExprId id) {
    const Expr& load = graph.exprs()[id];
    if (load.op != Op::kLoad || !written.contains(load.data()) ||
        !ports_.contains(load.data())) {
      return id;
    }
    if (!copy_of.contains(id)) {
      const Memlet copy =
          AddArray(graph, {.name = graph.data(load.data()).name + ".before",
                           .storage = Storage::kTransient});
      copies.stores.push_back({copy, id});
      copy_of[id] = graph.Load(copy);
    }
    return copy_of[id];
  });
  if (copies.stores.empty()) return;
  Map map{{range_}};
  map.body.push_back({std::move(copies)});
  state.body.insert(state.body.begin(), {std::move(map)});
}

}  // namespace mechfuse::lowering
