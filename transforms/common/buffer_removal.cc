#include "mechfuse/transforms/common/buffer_removal.h"

#include <algorithm>
#include <functional>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The range that each index of `memlet` follows, if no two follow the same.
std::vector<const Range*> RangesAlong(const Graph& graph, const Memlet& memlet,
                                      absl::Span<const Range> ranges) {
  std::vector<const Range*> along;
  for (const ExprId index : memlet.indices) {
    const Range* range = ShiftedRange(graph, index, ranges);
    if (range == nullptr || absl::c_linear_search(along, range)) return {};
    along.push_back(range);
  }
  return along;
}

std::optional<Definition> AsDefinition(const Graph& graph, const Node& node,
                                       const Tasklet& tasklet,
                                       const Store& store) {
  const ExprPool& exprs = graph.exprs();
  const std::vector<Range>& ranges = node.As<Map>()->ranges;
  if (store.accumulates ||
      RangesAlong(graph, store.target, ranges).size() != ranges.size()) {
    return {};
  }
  Definition definition{&node, store.target, store.value};
  const Expr& value = exprs[store.value];
  if (tasklet.stores.size() == 1 && value.op == Op::kLoad &&
      value.data() != store.target.data &&
      graph.data(value.data()).type == graph.data(store.target.data).type &&
      std::none_of(value.operands.begin(), value.operands.end(),
                   [&](ExprId index) { return HasLoad(graph, index); })) {
    definition.source = MemletOf(value);
  }
  return definition;
}

// Lets `value` load what the first node of `life` also stores in other arrays,
// if it then depends on nothing that changes later. With b[i] = v, 2*v becomes
// 2*b[i].
bool ReadFromSiblings(Graph& graph, absl::Span<const Node> life, DataId buffer,
                      ExprId& value) {
  const std::vector<Store>& stores =
      life[0].As<Map>()->body[0].As<Tasklet>()->stores;
  const DataSet written = WrittenData(life);
  const DataSet later = WrittenData(life.subspan(1));
  ExprPool& exprs = graph.exprs();
  absl::flat_hash_map<ExprId, ExprId> loads;
  absl::flat_hash_map<ExprId, ExprId> blanks;
  for (const Store& store : stores) {
    const DataId data = store.target.data;
    const auto is_to_it = [&](const Store& x) { return x.target.data == data; };
    const ExprId load = graph.Load(store.target);
    if (data != buffer && !store.accumulates && !later.contains(data) &&
        graph.data(data).storage == Storage::kArgument &&
        IsFloat(graph.data(data).type) && !IsLeaf(exprs[store.value].op) &&
        absl::c_count_if(stores, is_to_it) == 1 &&
        absl::c_none_of(store.target.indices, [&](ExprId index) {
          return ReadsAny(graph, index, written);
        })) {
      loads.emplace(store.value, load);
      blanks.emplace(store.value, exprs.Constant(IdentityOf(
                                      Op::kMul, graph.data(data).type)));
    }
  }
  const auto with = [&](const absl::flat_hash_map<ExprId, ExprId>& parts) {
    ExprId result = value;
    exprs.Rewrite({&result}, [&](ExprId original, ExprId rebuilt) {
      const auto part = parts.find(original);
      return part == parts.end() ? rebuilt : part->second;
    });
    return result;
  };
  if (ReadsAny(graph, with(blanks), written)) return false;
  value = with(loads);
  return true;
}

// Whether `copy` reads each element of its source that `life` touches.
bool CopiesAllThatIsUsed(const Graph& graph, const Definition& copy,
                         absl::Span<const Node> life) {
  const Memlet& from = *copy.source;
  if (from.indices == copy.to.indices &&
      graph.data(from.data).shape == graph.data(copy.to.data).shape &&
      FillsItsArray(graph, copy)) {
    return true;
  }
  const std::vector<Range>& ranges = copy.node->As<Map>()->ranges;
  const std::vector<const Range*> along = RangesAlong(graph, from, ranges);
  const auto is_known = [&](ExprId bound) {
    return IsKnownAtCall(graph, bound);
  };
  if (along.size() != ranges.size() ||
      !absl::c_all_of(Roots(*copy.node), is_known) ||
      !IsProvablyInBounds(graph, from, ranges) ||
      !IsProvablyInBounds(graph, copy.to, ranges)) {
    return false;
  }
  const ExprPool& exprs = graph.exprs();
  const auto is_copied = [&](const Access& access) {
    if (access.memlet.data != from.data) return true;
    for (size_t i = 0; i < along.size(); ++i) {
      // The point of the copy that reads this element.
      Affine shift = Affine::Of(exprs, from.indices[i]);
      shift.summands.erase(
          absl::c_find_if(shift.summands, [&](const Affine::Summand& x) {
            return Mentions(graph, x.atom, ranges);
          }));
      const std::optional<Affine> point =
          Affine::Of(exprs, access.memlet.indices[i]).Plus(shift, -1);
      const auto is_at_least = [&](const std::optional<Affine>& form,
                                   int64_t least) {
        const auto excess = form ? form->Plus({-least}) : std::nullopt;
        return excess &&
               IsNonNegative(graph, *excess, access.scope) == Answer::kYes;
      };
      if (!point ||
          !is_at_least(point->Plus(Affine::Of(exprs, along[i]->begin), -1),
                       0) ||
          !is_at_least(Affine::Of(exprs, along[i]->end).Plus(*point, -1), 1)) {
        return false;
      }
    }
    return true;
  };
  return absl::c_all_of(CollectAccesses(graph, life), is_copied);
}

void Apply(Graph& graph, const BufferPlan& plan, Block& block,
           size_t position) {
  const std::vector<Range> ranges = block[position].As<Map>()->ranges;
  std::vector<Store>& stores =
      block[position].As<Map>()->body[0].As<Tasklet>()->stores;
  if (stores.size() == 1) {
    block.erase(block.begin() + static_cast<ptrdiff_t>(position));
  } else {
    std::erase_if(stores,
                  [&](const Store& x) { return x.target == plan.removed; });
  }
  ReplaceBuffer(graph, plan, ranges, block);
  graph.RemoveData(plan.removed.data);
}

bool RemoveOne(Graph& graph, Block& block, PassContext& context,
               BufferPlanner planner) {
  Lives lives(graph, block);
  for (size_t position = 0; position < block.size(); ++position) {
    CountVisits(1);
    for (const Definition& found : DefinitionsIn(graph, block[position])) {
      for (const Decision<BufferPlan>& decision :
           planner(graph, lives, found)) {
        if (!context.Accepts(decision)) continue;
        Apply(graph, std::get<BufferPlan>(decision), block, position);
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::vector<Definition> DefinitionsIn(const Graph& graph, const Node& node) {
  const Map* map = node.As<Map>();
  if (map == nullptr || map->body.size() != 1 || !map->locals.empty()) {
    return {};
  }
  const auto* tasklet = map->body[0].As<Tasklet>();
  if (tasklet == nullptr || tasklet->stores.size() > kMostDefinitions ||
      HoldsSchedule({&node, 1})) {
    return {};
  }
  std::vector<Definition> definitions;
  for (const Store& store : tasklet->stores) {
    if (auto found = AsDefinition(graph, node, *tasklet, store)) {
      definitions.push_back(*std::move(found));
    }
  }
  return definitions;
}

void ReplaceBuffer(Graph& graph, const BufferPlan& plan,
                   absl::Span<const Range> ranges, Block& block) {
  ExprPool& exprs = graph.exprs();
  const auto* element = std::get_if<Memlet>(&plan.replacement);
  const ExprId kept =
      element ? graph.Load(*element) : std::get<ExprId>(plan.replacement);
  const auto kept_at = [&](const ExprList& indices) {
    absl::flat_hash_map<ExprId, ExprId> points;
    for (size_t i = 0; i < indices.size(); ++i) {
      const ExprId stored = plan.removed.indices[i];
      const ExprId iterator =
          exprs.Symbol(ShiftedRange(graph, stored, ranges)->iterator);
      points[iterator] = stored == iterator
                             ? indices[i]
                             : Difference(graph, indices[i],
                                          Difference(graph, stored, iterator));
    }
    ExprId value = kept;
    exprs.Rewrite({&value}, [&](ExprId original, ExprId id) {
      if (const auto at = points.find(original); at != points.end()) {
        return at->second;
      }
      // So that neighbours share their loads: a[(i + 1) - 1] is a[i].
      const Op op = exprs[id].op;
      const bool is_sum = exprs[id].type == DataType::kInt64 &&
                          (op == Op::kAdd || op == Op::kSub);
      return is_sum && id != original ? Respell(graph, id) : id;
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
}

Decision<BufferPlan> PlanWritingDestination(const Graph& graph,
                                            absl::Span<const Node> life,
                                            const Definition& copy,
                                            bool may_be_read) {
  const Node& node = *copy.node;
  const Memlet& from = *copy.source;
  const Data& removed = graph.data(from.data);
  const Data& kept = graph.data(copy.to.data);
  const Refuser refuse{
      absl::StrCat("'", kept.name, "' cannot stand for '", removed.name, "'"),
      {node.location}};
  if (life.empty() || &life.back() != &node) {
    return refuse(Reason::kLiveOutside, "that has other uses");
  }
  if (DataOfCalls(graph, life).contains(from.data)) {
    return refuse(Reason::kOpaqueCall, "a call uses that");
  }
  if (Coverage(graph, life, {}).ReadsOldValue(from.data)) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  if (!CopiesAllThatIsUsed(graph, copy, life)) {
    return refuse(Reason::kPartialCopy, "some elements may not be copied");
  }
  const Footprint earlier(graph, life.first(life.size() - 1));
  if (may_be_read ? earlier.Writes(copy.to.data)
                  : earlier.Find(copy.to.data) != nullptr) {
    return refuse(Reason::kSourceChanges, "its old values are still in use");
  }
  return BufferPlan{{absl::StrCat("write '", kept.name, "' in place of '",
                                  removed.name, "', and drop the copy"),
                     {node.location},
                     CostOf(graph, {&node, 1})},
                    from,
                    copy.to};
}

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

Decision<BufferPlan> PlanForwarding(Graph& graph, Lives& lives,
                                    const Definition& definition) {
  const Node& node = *definition.node;
  const DataId buffer = definition.to.data;
  const Refuser refuse{"'" + graph.data(buffer).name + "' is kept",
                       {node.location}};
  const absl::Span<const Node> life = lives.Of(buffer);
  const auto uses_buffer = [&](const Access& access) {
    return access.memlet.data == buffer;
  };
  if (life.data() != &node || WrittenData(life.subspan(1)).contains(buffer) ||
      absl::c_count_if(CollectAccesses(graph, {&node, 1}), uses_buffer) > 1) {
    return refuse(Reason::kLiveOutside, "it has other uses");
  }
  if (DataOfCalls(graph, life).contains(buffer)) {
    return refuse(Reason::kOpaqueCall, "a call uses it");
  }
  if (!FillsItsArray(graph, definition) &&
      Coverage(graph, life, {}).ReadsOldValue(buffer)) {
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  ExprId value = definition.value;
  if (ReadsAny(graph, value, WrittenData(life)) &&
      !ReadFromSiblings(graph, life, buffer, value)) {
    return refuse(Reason::kSourceChanges,
                  "its source changes while it is read");
  }
  const Node alone{Map{node.As<Map>()->ranges,
                       {},
                       {StoreNode({definition.to, definition.value})}}};
  return BufferPlan{
      {.locations = {node.location}, .before = CostOf(graph, {&alone, 1})},
      definition.to,
      value};
}

void RemoveBuffers(Graph& graph, PassContext& context, BufferPlanner planner) {
  ForEachState(graph, [&](Block& block) {
    while (RemoveOne(graph, block, context, planner)) {
    }
  });
}

}  // namespace mechfuse
