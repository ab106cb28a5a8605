// Recurrence forwarding: a loop that loads what its last trip stored keeps that
// value in a register. Each trip then no longer waits for memory. Exact.
//
//   for k { a[k] = f(a[k - 1]) }  =>  s = a[begin - 1]
//                                     for k { s = f(s); a[k] = s }
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// `element` in the trip where the loop's iterator is `value`.
Memlet InTrip(Graph& graph, Memlet element, const Range& range, ExprId value) {
  const ExprId iterator = graph.exprs().Symbol(range.iterator);
  for (ExprId& index : element.indices) {
    graph.exprs().Rewrite({&index}, [&](ExprId original, ExprId rebuilt) {
      return original == iterator ? value : rebuilt;
    });
    index = Respell(graph, index);
  }
  return element;
}

struct Recurrence {
  ExprId load;
  size_t store;  // The only one to its container, by its position.
};

std::vector<Recurrence> FindRecurrences(Graph& graph, const Loop& loop) {
  ExprPool& exprs = graph.exprs();
  const Tasklet& tasklet = *loop.body[0].As<Tasklet>();
  absl::flat_hash_map<DataId, std::vector<size_t>> stores;
  for (size_t i = 0; i < tasklet.stores.size(); ++i) {
    stores[tasklet.stores[i].target.data].push_back(i);
  }
  const auto has_load = [&](ExprId index) { return HasLoad(graph, index); };
  std::vector<Recurrence> found;
  for (const ExprId id : exprs.PostOrder(Roots(tasklet))) {
    if (exprs[id].op != Op::kLoad) continue;
    const auto own = stores.find(exprs[id].data());
    if (own == stores.end() || own->second.size() > 1) continue;
    const Store& store = tasklet.stores[own->second[0]];
    const Data& data = graph.data(store.target.data);
    if (store.accumulates || !IsFloat(data.type) ||
        data.storage == Storage::kLocal ||
        !MovesWith(graph, store.target, loop.range) ||
        absl::c_any_of(store.target.indices, has_load)) {
      continue;
    }
    const ExprId before =
        Difference(graph, exprs.Symbol(loop.range.iterator), exprs.Int(1));
    if (IsSameElement(graph, InTrip(graph, store.target, loop.range, before),
                      MemletOf(exprs[id])) == Answer::kYes) {
      found.push_back({id, own->second[0]});
    }
  }
  return found;
}

// Returns what loads the first values, if the loop makes a trip.
Node Carry(Graph& graph, Loop& loop, absl::Span<const Recurrence> recurrences,
           Map& owner) {
  ExprPool& exprs = graph.exprs();
  std::vector<Store>& stores = loop.body[0].As<Tasklet>()->stores;
  Tasklet first;
  absl::flat_hash_map<ExprId, ExprId> carried;
  for (const auto& [load, position] : recurrences) {
    const Store store = stores[position];
    const Data data = graph.data(store.target.data);
    const DataId local =
        AddScalar(graph, data.name + ".last", data.type, &owner);
    const Memlet start =
        InTrip(graph, MemletOf(exprs[load]), loop.range, loop.range.begin);
    first.stores.push_back({{local}, graph.Load(start), false, store.location});
    stores.push_back({{local}, store.value, false, store.location});
    carried[load] = graph.Load(local);
  }
  RewriteExprs(graph, absl::MakeSpan(loop.body),
               [&](ExprId original, ExprId rebuilt) {
                 const auto local = carried.find(original);
                 return local == carried.end() ? rebuilt : local->second;
               });
  return {Branch{exprs.Make(Op::kLt, {loop.range.begin, loop.range.end}),
                 {{std::move(first), loop.body[0].location}}}};
}

bool ForwardIn(Graph& graph, Block& block, Map& owner) {
  bool changed = false;
  Block result;
  for (Node& node : block) {
    if (IsRare(node)) {
      result.push_back(std::move(node));
      continue;
    }
    for (Block* body : Bodies(node)) {
      changed |=
          ForwardIn(graph, *body, node.As<Map>() ? *node.As<Map>() : owner);
    }
    auto* loop = node.As<Loop>();
    if (loop != nullptr && loop->body.size() == 1 &&
        loop->body[0].As<Tasklet>()) {
      const std::vector<Recurrence> found = FindRecurrences(graph, *loop);
      if (!found.empty()) result.push_back(Carry(graph, *loop, found, owner));
      changed |= !found.empty();
    }
    result.push_back(std::move(node));
  }
  block = std::move(result);
  return changed;
}

std::optional<Decision<NestPlan>> PlanCarrying(Graph& graph, const Node& node) {
  bool has_loop = false;
  ForEachNode({&node, 1},
              [&](const Node& x) { has_loop |= x.As<Loop>() != nullptr; });
  if (!has_loop || HoldsCall({&node, 1})) return std::nullopt;
  NestPlan plan{
      {"carry the recurrences of " + Describe(graph, node) + " in registers",
       {node.location},
       {.bytes = sizeof(double)}},
      {node}};
  Map& map = *plan.nodes[0].As<Map>();
  if (!ForwardIn(graph, map.body, map) || DescribeAnyRace(graph, plan.nodes)) {
    return std::nullopt;
  }
  return plan;
}

// Scan tiling serves it better, and cannot once it has locals.
bool ScansDownColumns(const Graph& graph, const Map& map) {
  return map.locals.empty() && IsFlat(graph, map) &&
         absl::c_any_of(CollectAccesses(graph, map.body), [&](const Access& x) {
           return x.writes() && !x.scope.empty() &&
                  IsContiguous(graph, x.memlet, map.ranges.back());
         });
}

void ForwardRecurrences(Graph& graph, PassContext& context) {
  RebuildMaps(graph, context, [&](const Node& node) {
    const bool is_left = context.settings().target == Target::kCpu &&
                         HoldsRange(node.As<Map>()->body) &&
                         ScansDownColumns(graph, *node.As<Map>());
    return is_left ? std::nullopt : PlanCarrying(graph, node);
  });
}

Work WorkOfRecurrenceForwarding(const Census& c, const PassSettings&) {
  return c.scope <= 1 ? InPlace(Work{3 * c.nodes}, 0, c)
                      : WorkOfRebuilding(WithPartials(Rewritten(c, 2)), 1);
}

}  // namespace

Pass RecurrenceForwarding() {
  return MakePass("recurrence-forwarding", PassKind::kIntrastate,
                  "keeps what a loop's last trip stored in a register",
                  ForwardRecurrences, WorkOfRecurrenceForwarding);
}

}  // namespace mechfuse
