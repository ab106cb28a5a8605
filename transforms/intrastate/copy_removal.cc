#include "mechfuse/transforms/intrastate/copy_removal.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/coverage.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// map i, j { to[i, j] = from[...] }, where the source's indices hold no load.
struct Copy {
  Memlet to;
  Memlet from;
};

struct CopyPlan {
  Proposal proposal;
  Memlet removed;  // An element of the transient, by the copy's iterators,
  Memlet kept;     // and the element that stands for it.
};

std::optional<Copy> AsCopy(const Graph& graph, const Node& node) {
  const ExprPool& exprs = graph.exprs();
  const Map* map = node.As<Map>();
  if (map == nullptr || map->body.size() != 1 || !map->locals.empty())
    return {};
  const auto* tasklet = map->body[0].As<Tasklet>();
  if (tasklet == nullptr || tasklet->stores.size() != 1) return {};
  const Store& store = tasklet->stores[0];
  const Expr& value = exprs[store.value];
  if (store.accumulates || value.op != Op::kLoad ||
      value.data() == store.target.data ||
      graph.data(value.data()).type != graph.data(store.target.data).type) {
    return {};
  }
  absl::flat_hash_set<SymbolId> iterators;
  for (const ExprId index : store.target.indices) {
    const Expr& expr = exprs[index];
    if (expr.op != Op::kSymbol || !FindRange(map->ranges, expr.symbol()) ||
        !iterators.insert(expr.symbol()).second) {
      return {};
    }
  }
  const auto is_load = [](const Expr& part) { return part.op == Op::kLoad; };
  if (iterators.size() != map->ranges.size() ||
      std::any_of(
          value.operands.begin(), value.operands.end(),
          [&](ExprId index) { return exprs.Contains(index, is_load); })) {
    return {};
  }
  return Copy{store.target, MemletOf(value)};
}

// Plans to do without the transient at one end of block[position].
Decision<CopyPlan> Plan(const Graph& graph, const std::vector<User>& users,
                        const Block& block, size_t position, const Copy& copy,
                        bool removes_target) {
  const Node* const node = &block[position];
  CopyPlan plan{.removed = removes_target ? copy.to : copy.from,
                .kept = removes_target ? copy.from : copy.to};
  const Data& removed = graph.data(plan.removed.data);
  const Data& kept = graph.data(plan.kept.data);
  const auto refuse = [&](Reason reason, const auto&... why) {
    return Refusal{reason,
                   absl::StrCat("'", kept.name, "' cannot stand for '",
                                removed.name, "': ", why...),
                   {node->location}};
  };
  const Node* const first = users.front().node;
  const Node* const last = users.back().node;
  const std::less<const Node*> before;
  const auto in_block = [&](const Node* user) {
    return !before(user, &block.front()) && !before(&block.back(), user);
  };
  if (!in_block(first) || !in_block(last) ||
      node != (removes_target ? first : last) ||
      (removes_target && std::any_of(users.begin() + 1, users.end(),
                                     [](const User& x) { return x.writes; }))) {
    return refuse(Reason::kLiveOutside, "that has other uses");
  }
  const absl::Span<const Node> life(first, last - first + 1);
  if (!Coverage(graph, {node, 1}, {}).WritesAll(copy.to.data) ||
      (!removes_target &&
       Coverage(graph, life, {}).ReadsOldValue(plan.removed.data))) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  if (removes_target) {
    if (WrittenData(life).contains(plan.kept.data)) {
      return refuse(Reason::kSourceChanges,
                    "it changes while the copy is read");
    }
  } else if (copy.from.indices != copy.to.indices ||
             removed.shape != kept.shape) {
    return refuse(Reason::kPartialCopy, "they differ in shape or order");
  } else if (Footprint(graph, life.first(life.size() - 1))
                 .Find(plan.kept.data)) {
    return refuse(Reason::kSourceChanges, "its old values are still in use");
  }
  plan.proposal = {absl::StrCat("use '", kept.name, "' in place of '",
                                removed.name, "', and drop the copy"),
                   {node->location},
                   CostOf(graph, {node, 1})};
  return plan;
}

void Apply(Graph& graph, const CopyPlan& plan, Block& block, size_t position) {
  block.erase(block.begin() + static_cast<ptrdiff_t>(position));
  Redirect(graph, absl::MakeSpan(block),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             if (memlet.data != plan.removed.data) return std::nullopt;
             const ExprList& iterators = plan.removed.indices;
             Memlet element = plan.kept;
             for (ExprId& index : element.indices) {
               graph.exprs().Rewrite({&index}, [&](ExprId original, ExprId id) {
                 const auto* at =
                     std::find(iterators.begin(), iterators.end(), original);
                 return at == iterators.end()
                            ? id
                            : memlet.indices[at - iterators.begin()];
               });
             }
             return element;
           });
  graph.RemoveData(plan.removed.data);
}

bool RemoveOne(Graph& graph, Block& block, PassContext& context) {
  std::optional<Users> users;
  for (size_t position = 0; position < block.size(); ++position) {
    const std::optional<Copy> copy = AsCopy(graph, block[position]);
    if (!copy) continue;
    for (const bool removes_target : {true, false}) {
      const DataId data = removes_target ? copy->to.data : copy->from.data;
      if (graph.data(data).storage != Storage::kTransient) continue;
      if (!users) users = FindUsers(graph);
      const Decision<CopyPlan> decision =
          Plan(graph, users->at(data), block, position, *copy, removes_target);
      if (!context.Accepts(decision)) continue;
      Apply(graph, std::get<CopyPlan>(decision), block, position);
      return true;
    }
  }
  return false;
}

}  // namespace

bool RemoveCopies(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    while (RemoveOne(graph, block, context)) changed = true;
  });
  return changed;
}

}  // namespace mechfuse
