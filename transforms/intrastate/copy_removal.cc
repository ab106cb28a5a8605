#include "mechfuse/transforms/intrastate/copy_removal.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Recomputing a transient may add this many terms to the graph.
constexpr size_t kMaxRecomputedTerms = 256;

// map i, j { to[i, j] = value }.
struct Definition {
  Memlet to;
  ExprId value;
  std::optional<Memlet> source;  // If `value` is a load with no load in it.
};

struct BufferPlan {
  Proposal proposal;
  Memlet removed;  // An element of the transient, by the map's iterators,
  ExprId kept;     // and what stands for it: a load, if it is written too.
};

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
  Definition definition{store.target, store.value};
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

// Looks at the target alone, as the value may have grown large.
bool FillsItsArray(const Graph& graph, const Node& definition,
                   const Memlet& to) {
  const Node bare{
      Map{definition.As<Map>()->ranges, {}, {StoreNode({to, to.indices[0]})}}};
  return Coverage(graph, {&bare, 1}, {}).WritesAll(to.data);
}

// The nodes from the first user to the last, if those are in `block`.
absl::Span<const Node> LifeIn(const Block& block,
                              const std::vector<User>& users) {
  const std::less<> before;
  for (const Node* user : {users.front().node, users.back().node}) {
    if (before(user, &block.front()) || before(&block.back(), user)) return {};
  }
  return {users.front().node,
          static_cast<size_t>(users.back().node - users.front().node + 1)};
}

// Whether the array is read only at the readers' own points, which map fusion
// serves: a policy that declines the fusion is not to be got around.
bool IsReadInPlace(const Graph& graph, absl::Span<const Node> readers,
                   const Memlet& written) {
  const auto is_iterator = [&](ExprId index, const Range& range) {
    const Expr& expr = graph.exprs()[index];
    return expr.op == Op::kSymbol && expr.symbol() == range.iterator;
  };
  const std::vector<Access> accesses = CollectAccesses(graph, readers);
  return std::all_of(accesses.begin(), accesses.end(), [&](const Access& read) {
    const ExprList& indices = read.memlet.indices;
    return read.memlet.data != written.data || read.memlet == written ||
           std::equal(indices.begin(), indices.end(), read.scope.begin(),
                      read.scope.end(), is_iterator);
  });
}

// What it costs to compute the value at each of its reads, if that is bounded.
std::optional<Cost> CostOfRecomputing(const Graph& graph,
                                      absl::Span<const Node> life,
                                      const Definition& definition) {
  const std::vector<ExprId> terms = graph.exprs().PostOrder({definition.value});
  size_t reads = 0;
  for (const Access& access : CollectAccesses(graph, life.subspan(1))) {
    if (access.memlet.data != definition.to.data) continue;
    // In a deeper nest it would be computed any number of times.
    if (access.scope.size() > definition.to.indices.size()) return std::nullopt;
    ++reads;
  }
  if (reads * terms.size() > kMaxRecomputedTerms) return std::nullopt;
  // It may land in a condition, whose text repeats what is shared.
  absl::flat_hash_map<ExprId, size_t> spelled;
  for (const ExprId id : terms) {
    size_t size = 1;
    for (const ExprId operand : graph.exprs()[id].operands) {
      size += spelled[operand];
    }
    if (size > kMaxRecomputedTerms) return std::nullopt;
    spelled[id] = size;
  }
  // Neighbours come from cache, so loads count as work; indices are free.
  double work = 0;
  for (const ExprId id : terms) {
    const Expr& term = graph.exprs()[id];
    work += term.op == Op::kLoad ? 1 : 0;
    if (term.type != DataType::kInt64) work += WeightOf(term.op);
  }
  return Cost{.operations = work * static_cast<double>(reads)};
}

// Plans to read the defining value in place of the transient that `node` fills.
Decision<BufferPlan> PlanForward(const Graph& graph, const Users& all_users,
                                 const Block& block, const Node& node,
                                 const Definition& definition) {
  const std::string& name = graph.data(definition.to.data).name;
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{
        reason, absl::StrCat("'", name, "' is kept: ", why), {node.location}};
  };
  const std::vector<User>& users = all_users.at(definition.to.data);
  const absl::Span<const Node> life = LifeIn(block, users);
  if (life.data() != &node ||
      std::any_of(users.begin() + 1, users.end(),
                  [](const User& x) { return x.writes; })) {
    return refuse(Reason::kLiveOutside, "it has other uses");
  }
  if (!FillsItsArray(graph, node, definition.to)) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  if (ReadsAny(graph, definition.value, WrittenData(life))) {
    return refuse(Reason::kSourceChanges,
                  "its source changes while it is read");
  }
  BufferPlan plan{
      {.locations = {node.location}}, definition.to, definition.value};
  plan.proposal.before = CostOf(graph, {&node, 1});
  if (definition.source) {
    plan.proposal.description =
        absl::StrCat("read '", graph.data(definition.source->data).name,
                     "' in place of '", name, "', and drop the copy");
    return plan;
  }
  if (IsReadInPlace(graph, life.subspan(1), definition.to)) {
    return refuse(Reason::kShape,
                  "it is read in place, which is left to fusion");
  }
  const std::optional<Cost> after = CostOfRecomputing(graph, life, definition);
  if (!after) {
    return refuse(Reason::kShape, "it is too large, or read too often");
  }
  plan.proposal.description =
      absl::StrCat("recompute '", name, "' at each read");
  plan.proposal.after = *after;
  return plan;
}

// Plans to write the destination in place of the transient that `node` copies.
Decision<BufferPlan> PlanBackward(Graph& graph, const Users& all_users,
                                  const Block& block, const Node& node,
                                  const Memlet& to, const Memlet& from) {
  const Data& removed = graph.data(from.data);
  const Data& kept = graph.data(to.data);
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{reason,
                   absl::StrCat("'", kept.name, "' cannot stand for '",
                                removed.name, "': ", why),
                   {node.location}};
  };
  const absl::Span<const Node> life = LifeIn(block, all_users.at(from.data));
  if (life.empty() || &life.back() != &node) {
    return refuse(Reason::kLiveOutside, "that has other uses");
  }
  if (!FillsItsArray(graph, node, to) ||
      Coverage(graph, life, {}).ReadsOldValue(from.data)) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  if (from.indices != to.indices || removed.shape != kept.shape) {
    return refuse(Reason::kPartialCopy, "they differ in shape or order");
  }
  if (Footprint(graph, life.first(life.size() - 1)).Find(to.data)) {
    return refuse(Reason::kSourceChanges, "its old values are still in use");
  }
  return BufferPlan{{absl::StrCat("write '", kept.name, "' in place of '",
                                  removed.name, "', and drop the copy"),
                     {node.location},
                     CostOf(graph, {&node, 1})},
                    from,
                    graph.Load(to)};
}

void Apply(Graph& graph, const BufferPlan& plan, Block& block,
           size_t position) {
  block.erase(block.begin() + static_cast<ptrdiff_t>(position));
  ExprPool& exprs = graph.exprs();
  const ExprList& iterators = plan.removed.indices;
  const auto kept_at = [&](const ExprList& indices) {
    ExprId value = plan.kept;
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

bool RemoveOne(Graph& graph, Block& block, PassContext& context, bool copies) {
  std::optional<Users> users;
  const auto is_transient = [&](const Memlet& memlet) {
    if (graph.data(memlet.data).storage != Storage::kTransient) return false;
    if (!users) users = FindUsers(graph);
    return true;
  };
  for (size_t position = 0; position < block.size(); ++position) {
    const Node& node = block[position];
    const std::optional<Definition> found = AsDefinition(graph, node);
    if (!found || found->source.has_value() != copies) continue;
    if (!copies && !IsFloat(graph.data(found->to.data).type)) continue;
    const auto take = [&](const Decision<BufferPlan>& decision) {
      if (!context.Accepts(decision)) return false;
      Apply(graph, std::get<BufferPlan>(decision), block, position);
      return true;
    };
    if ((is_transient(found->to) &&
         take(PlanForward(graph, *users, block, node, *found))) ||
        (copies && is_transient(*found->source) &&
         take(PlanBackward(graph, *users, block, node, found->to,
                           *found->source)))) {
      return true;
    }
  }
  return false;
}

bool RemoveAll(Graph& graph, PassContext& context, bool copies) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    while (RemoveOne(graph, block, context, copies)) changed = true;
  });
  return changed;
}

}  // namespace

bool RemoveCopies(Graph& graph, PassContext& context) {
  return RemoveAll(graph, context, /*copies=*/true);
}

bool RecomputeTransients(Graph& graph, PassContext& context) {
  return RemoveAll(graph, context, /*copies=*/false);
}

}  // namespace mechfuse
