#include "mechfuse/transforms/common/parallel_loops.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/common/nests.h"

namespace mechfuse {
namespace {

absl::flat_hash_map<DataId, size_t> CountAccesses(const Graph& graph,
                                                  const Block& nodes) {
  absl::flat_hash_map<DataId, size_t> counts;
  for (const Access& access : CollectAccesses(graph, nodes)) {
    ++counts[access.memlet.data];
  }
  return counts;
}

// The x for which `value` is `old` combined with x by `op`, up to rounding.
std::optional<ExprId> Increment(ExprPool& exprs, ExprId value, ExprId old,
                                Op op, int depth = 8) {
  const Expr& expr = exprs[value];
  const ExprList& x = expr.operands;
  // The operand that leads to `old`, and the rest of the value.
  std::vector<std::pair<ExprId, ExprId>> splits;
  if (expr.op == op) {
    splits = {{x[0], x[1]}, {x[1], x[0]}};
  } else if (op == Op::kAdd && expr.op == Op::kSub) {
    splits = {{x[0], exprs.Make(Op::kNeg, {x[1]})}};
  } else if (op == Op::kAdd && expr.op == Op::kMulAdd) {
    splits = {{x[2], exprs.Make(Op::kMul, {x[0], x[1]})}};
  }
  for (const auto& [inner, rest] : splits) {
    if (inner == old) return rest;
  }
  if (splits.empty() || depth == 0) return std::nullopt;
  const std::optional<ExprId> first =
      Increment(exprs, splits[0].first, old, op, depth - 1);
  if (!first) return std::nullopt;
  return exprs.Make(op, {*first, splits[0].second});
}

// A tasklet loads before it stores. So of two updates to one element the last
// wins, whereas two reductions would both count.
bool IsAloneAtItsElement(const Graph& graph, const Store& store,
                         const Tasklet& tasklet) {
  return absl::c_all_of(tasklet.stores, [&](const Store& other) {
    return &other == &store || other.target.data != store.target.data ||
           IsSameElement(graph, store.target, other.target) == Answer::kNo;
  });
}

Op Ordered(Op extremum) {
  return extremum == Op::kMin ? Op::kMinimum : Op::kMaximum;
}

}  // namespace

std::vector<DataId> LoopParallelizer::Temporaries(const Range& range,
                                                  const Block& body) {
  if (!accesses_) accesses_ = CountAccesses(graph_, graph_.body());
  const absl::flat_hash_map<DataId, size_t> inside =
      CountAccesses(graph_, body);
  const DataSet nested = LocalsIn(body);
  const Coverage coverage(graph_, body, {range});
  const Footprint footprint(graph_, body);
  std::vector<DataId> temporaries;
  for (const Footprint::Entry& entry : footprint.entries()) {
    const Data& data = graph_.data(entry.data);
    const bool can_move =
        data.storage == Storage::kLocal ||
        (data.storage == Storage::kTransient && data.shape.empty());
    if (entry.written && can_move && !nested.contains(entry.data) &&
        inside.at(entry.data) == (*accesses_)[entry.data] &&
        !coverage.ReadsOldValue(entry.data)) {
      temporaries.push_back(entry.data);
    }
  }
  return temporaries;
}

// A sum of terms that are all the same is a clock, whose ticks must round as
// they are written. In another order a product of ordinary numbers may
// overflow.
bool LoopParallelizer::MayReorder(const Store& store, const Range& range) {
  if (!IsFloat(graph_.data(store.target.data).type) ||
      store.reduction == Op::kMinimum || store.reduction == Op::kMaximum) {
    return true;
  }
  if (!is_fast_ || store.reduction == Op::kMul ||
      !Mentions(graph_, store.value, {range})) {
    return false;
  }
  if (!sensitive_) sensitive_ = SensitivityOf(graph_).exprs;
  return !sensitive_->contains(store.value) &&
         !sensitive_->contains(graph_.Load(store.target));
}

void LoopParallelizer::MakeReduction(Store& store, const Range& range) {
  const DataType type = graph_.data(store.target.data).type;
  if (store.accumulates || type == DataType::kBool) return;
  for (const Op op :
       {Op::kAdd, Op::kMul, Op::kMinimum, Op::kMaximum, Op::kMin, Op::kMax}) {
    const bool is_extremum = op != Op::kAdd && op != Op::kMul;
    if (is_extremum && type == DataType::kInt32) return;
    if (!IsReduction(op) && IsFloat(type)) return;
    const std::optional<ExprId> increment =
        Increment(graph_.exprs(), store.value, graph_.Load(store.target), op);
    if (!increment || ReadsAny(graph_, *increment, {store.target.data})) {
      continue;
    }
    Store reducing = store;
    reducing.accumulates = true;
    reducing.reduction = IsReduction(op) ? op : Ordered(op);
    // Judged by the whole value, which is what the graph's analysis has seen.
    if (!MayReorder(reducing, range)) return;
    reducing.value = *increment;
    store = std::move(reducing);
    return;
  }
}

std::optional<Map> LoopParallelizer::AsMap(const Range& range, Block body,
                                           bool may_reduce) {
  Map map{{range}, Temporaries(range, body), std::move(body)};
  const DataSet shared = ContendedData(graph_, map);
  if (shared.empty()) return map;
  bool is_allowed = may_reduce;
  ForEachNode(map.body, [&](Node& node) {
    auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (Store& store : tasklet->stores) {
      if (!is_allowed || !shared.contains(store.target.data)) continue;
      if (store.accumulates) {
        is_allowed = MayReorder(store, range);
      } else if (IsAloneAtItsElement(graph_, store, *tasklet)) {
        MakeReduction(store, range);
      }
    }
  });
  if (!is_allowed || DescribeRace(graph_, map, SharedSums::kAllowed)) {
    return std::nullopt;
  }
  return map;
}

std::optional<Block> LoopParallelizer::AsSearch(const Node& loop, Map& owner) {
  const auto& [range, body] = *loop.As<Loop>();
  const auto* tasklet = body.size() == 1 ? body[0].As<Tasklet>() : nullptr;
  if (tasklet == nullptr || tasklet->stores.size() != 1) return std::nullopt;
  ExprPool& exprs = graph_.exprs();
  Store store = tasklet->stores[0];
  const Data data = graph_.data(store.target.data);
  const Op op = exprs[store.value].op;
  if (store.accumulates || !IsFloat(data.type) || !data.shape.empty() ||
      data.storage != Storage::kLocal || (op != Op::kMin && op != Op::kMax)) {
    return std::nullopt;
  }
  const Term extremum(exprs, graph_.Load(store.target));
  const std::optional<ExprId> term =
      Increment(exprs, store.value, extremum.id(), op, /*depth=*/0);
  if (!term || ReadsAny(graph_, *term, {store.target.data})) {
    return std::nullopt;
  }
  store = {store.target, *term, true, store.location, Ordered(op)};
  const DataId start =
      AddScalar(graph_, data.name + ".first", data.type, &owner);
  const Term is_plain =
      Call(Op::kGt, Call(Op::kAbs, extremum), extremum.Like(0));
  Branch again{
      .condition = Call(Op::kNot, is_plain).id(),
      .then_body = {StoreNode({store.target, graph_.Load(start)}), loop},
      .likelihood = Likelihood::kUnlikely};
  return Block{StoreNode({{start}, extremum.id()}),
               {Map{{range}, {}, {StoreNode(store)}}, loop.location},
               {std::move(again), loop.location}};
}

}  // namespace mechfuse
