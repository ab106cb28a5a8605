#include "mechfuse/transforms/common/buffer_removal.h"

#include <algorithm>
#include <functional>

#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

std::optional<Definition> AsDefinition(const Graph& graph, const Node& node) {
  const ExprPool& exprs = graph.exprs();
  const Map* map = node.As<Map>();
  if (map == nullptr || map->body.size() != 1 || !map->locals.empty()) {
    return {};
  }
  const auto* tasklet = map->body[0].As<Tasklet>();
  if (tasklet == nullptr || tasklet->stores.size() != 1) return {};
  const Store& store = tasklet->stores[0];
  absl::flat_hash_set<SymbolId> iterators;
  for (const ExprId index : store.target.indices) {
    const Expr& expr = exprs[index];
    if (expr.op != Op::kSymbol || !FindRange(map->ranges, expr.symbol()) ||
        !iterators.insert(expr.symbol()).second) {
      return {};
    }
  }
  if (store.accumulates || iterators.size() != map->ranges.size() ||
      ReadsAny(graph, store.value, {store.target.data})) {
    return {};
  }
  Definition definition{&node, store.target, store.value};
  const Expr& value = exprs[store.value];
  const auto is_load = [](const Expr& part) { return part.op == Op::kLoad; };
  if (value.op == Op::kLoad &&
      graph.data(value.data()).type == graph.data(store.target.data).type &&
      std::none_of(
          value.operands.begin(), value.operands.end(),
          [&](ExprId index) { return exprs.Contains(index, is_load); })) {
    definition.source = MemletOf(value);
  }
  return definition;
}

void Apply(Graph& graph, const BufferPlan& plan, Block& block,
           size_t position) {
  block.erase(block.begin() + static_cast<ptrdiff_t>(position));
  ExprPool& exprs = graph.exprs();
  const ExprList& iterators = plan.removed.indices;
  const auto* element = std::get_if<Memlet>(&plan.replacement);
  const ExprId kept =
      element ? graph.Load(*element) : std::get<ExprId>(plan.replacement);
  const auto kept_at = [&](const ExprList& indices) {
    ExprId value = kept;
    exprs.Rewrite({&value}, [&](ExprId original, ExprId id) {
      const auto* at = std::find(iterators.begin(), iterators.end(), original);
      return at == iterators.end() ? id : indices[at - iterators.begin()];
    });
    return value;
  };
  RewriteExprs(graph, absl::MakeSpan(block), [&](ExprId, ExprId id) {
    const Expr& expr = exprs[id];
    const bool is_read =
        expr.op == Op::kLoad && expr.data() == plan.removed.data;
    return is_read ? kept_at(expr.operands) : id;
  });
  Redirect(graph, absl::MakeSpan(block),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             if (memlet.data != plan.removed.data) return std::nullopt;
             return MemletOf(exprs[kept_at(memlet.indices)]);
           });
  graph.RemoveData(plan.removed.data);
}

bool RemoveOne(Graph& graph, Block& block, PassContext& context,
               BufferPlanner planner) {
  Lives lives(graph, block);
  for (size_t position = 0; position < block.size(); ++position) {
    CountVisits(1);
    const std::optional<Definition> found =
        AsDefinition(graph, block[position]);
    if (!found) continue;
    for (const Decision<BufferPlan>& decision : planner(graph, lives, *found)) {
      if (!context.Accepts(decision)) continue;
      Apply(graph, std::get<BufferPlan>(decision), block, position);
      return true;
    }
  }
  return false;
}

}  // namespace

// Looks at the target alone, as the value may have grown large.
bool FillsItsArray(const Graph& graph, const Definition& definition) {
  const Memlet& to = definition.to;
  const Node bare{Map{definition.node->As<Map>()->ranges,
                      {},
                      {StoreNode({to, to.indices[0]})}}};
  return Coverage(graph, {&bare, 1}, {}).WritesAll(to.data);
}

absl::Span<const Node> Lives::Of(DataId transient) {
  if (!users_) users_ = FindUsers(graph_);
  const Node* first = users_->at(transient).front().node;
  const Node* last = users_->at(transient).back().node;
  const std::less<> before;
  for (const Node* user : {first, last}) {
    if (before(user, &block_.front()) || before(&block_.back(), user)) {
      return {};
    }
  }
  return {first, static_cast<size_t>(last - first + 1)};
}

Decision<BufferPlan> PlanForwarding(const Graph& graph, Lives& lives,
                                    const Definition& definition) {
  const Node& node = *definition.node;
  const DataId buffer = definition.to.data;
  const Refuser refuse{"'" + graph.data(buffer).name + "' is kept",
                       {node.location}};
  const absl::Span<const Node> life = lives.Of(buffer);
  if (life.data() != &node || WrittenData(life.subspan(1)).contains(buffer)) {
    return refuse(Reason::kLiveOutside, "it has other uses");
  }
  if (DataOfCalls(graph, life).contains(buffer)) {
    return refuse(Reason::kOpaqueCall, "a call uses it");
  }
  if (!FillsItsArray(graph, definition)) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  if (ReadsAny(graph, definition.value, WrittenData(life))) {
    return refuse(Reason::kSourceChanges,
                  "its source changes while it is read");
  }
  return BufferPlan{
      {.locations = {node.location}, .before = CostOf(graph, {&node, 1})},
      definition.to,
      definition.value};
}

void RemoveBuffers(Graph& graph, PassContext& context, BufferPlanner planner) {
  ForEachState(graph, [&](Block& block) {
    while (RemoveOne(graph, block, context, planner)) {
    }
  });
}

}  // namespace mechfuse
