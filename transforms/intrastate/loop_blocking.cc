#include "mechfuse/transforms/intrastate/loop_blocking.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/intrastate/layout.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Along the last dimension a CPU's block is an inner map of many vectors. Any
// other block is a short loop, since each trip starts new streams of memory.
constexpr int64_t kVectorBlock = 512;
constexpr int64_t kLoopBlock = 4;

struct BlockingPlan {
  Proposal proposal;
  Map blocked;  // Its body is the inner loop or map, with nothing hoisted yet.
  HoistRules rules;
  std::vector<ExprId> terms;
};

// A map with maps in it, or with loops over its own points, has a schedule.
bool IsFlat(const Graph& graph, const Map& map) {
  bool flat = true;
  ForEachNode(map.body, [&](const Node& node) {
    flat = flat && !node.As<Map>();
    for (const Range& range : RangesOf(node)) {
      flat = flat && !Mentions(graph, range.begin, map.ranges);
    }
  });
  return flat;
}

// Replaces a range of `map` by one over its blocks, and returns that of a
// block.
Range CutIntoBlocks(Graph& graph, Map& map, size_t dimension, int64_t size) {
  ExprPool& exprs = graph.exprs();
  const Range whole = map.ranges[dimension];
  const SymbolId block =
      graph.Iterator(graph.symbol(whole.iterator).name + ".block");
  const Term begin(exprs, whole.begin);
  const Term end(exprs, whole.end);
  const Term width(exprs, exprs.Int(size));
  const Term first = begin + width * Term(exprs, exprs.Symbol(block));
  const Term count = Call(Op::kFloorDiv, end - begin + (width - 1), width);
  map.ranges[dimension] = {block, exprs.Int(0), count.id()};
  return {whole.iterator, first.id(), Call(Op::kMin, first + width, end).id()};
}

// What the hoisted terms cost at each point where they stand now.
Cost CostOfTerms(const Graph& graph, const std::vector<ExprId>& terms) {
  Cost cost{.operations = OperationsOf(graph, terms)};
  for (const ExprId id : graph.exprs().PostOrder(terms)) {
    const Expr& expr = graph.exprs()[id];
    // They come from cache, so they count as work rather than as traffic.
    if (expr.op == Op::kLoad && !expr.operands.empty()) ++cost.operations;
  }
  return cost;
}

Decision<BlockingPlan> Plan(Graph& graph, const Node& node, size_t dimension,
                            const PassSettings& settings) {
  const Map& map = *node.As<Map>();
  const Range& range = map.ranges[dimension];
  const std::string subject = absl::StrCat(
      "'", graph.symbol(range.iterator).name, "' of ", Describe(graph, node));
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{reason,
                   absl::StrCat("cannot block ", subject, ": ", why),
                   {node.location}};
  };
  const bool vectorised =
      dimension + 1 == map.ranges.size() && settings.target == Target::kCpu;
  int64_t size = vectorised ? kVectorBlock : kLoopBlock;
  if (settings.blocking_size > 0) size = settings.blocking_size;

  BlockingPlan plan{.blocked = map};
  const Range inner = CutIntoBlocks(graph, plan.blocked, dimension, size);
  const Range& blocks = plan.blocked.ranges[dimension];
  if (FindRange(map.ranges, blocks.iterator) || BindsAny(map.body, {blocks})) {
    return refuse(Reason::kShape, "the name for its blocks is taken");
  }
  if (vectorised) {
    plan.blocked.body = {
        {Map{{inner}, std::exchange(plan.blocked.locals, {}), map.body}}};
  } else if (const std::optional<Node> reset = ResetOfLocals(graph, map)) {
    plan.blocked.body = {{Loop{inner, map.body}}};
    Block& body = plan.blocked.body[0].As<Loop>()->body;
    body.insert(body.begin(), *reset);
  } else {
    return refuse(Reason::kShape, "a local array relies on its zeros");
  }
  plan.rules = {Scope(plan.blocked.ranges.begin(), plan.blocked.ranges.end()),
                /*hoist_loads=*/true, /*body_runs=*/true,
                WrittenData(map.body)};
  plan.terms = InvariantTerms(graph, plan.blocked.body[0], plan.rules);
  // Terms that no iterator reaches are for uniform hoisting.
  std::erase_if(plan.terms, [&](ExprId term) {
    return !Mentions(graph, term, map.ranges);
  });
  if (plan.terms.empty()) {
    return refuse(Reason::kNothingToHoist, "all its work depends on it");
  }
  for (const Map* part : {&plan.blocked, plan.blocked.body[0].As<Map>()}) {
    if (part == nullptr) continue;
    if (const auto race = DescribeRace(graph, *part, SharedSums::kAllowed)) {
      return refuse(Reason::kRace, *race);
    }
  }
  const Cost before = CostOf(graph, {&node, 1});
  const double hoisted = CostOfTerms(graph, plan.terms).operations;
  const auto trips = static_cast<double>(std::clamp<int64_t>(
      Distance(graph, range.begin, range.end).value_or(size), 1, size));
  Cost after = before;
  // A loop costs about two operations a trip.
  after.operations += hoisted / trips - hoisted + 2;
  after.live_values += static_cast<double>(plan.terms.size());
  plan.proposal = {absl::StrCat("block ", subject, " by ", size, ", and hoist ",
                                plan.terms.size(), " terms"),
                   {node.location},
                   before,
                   after};
  return plan;
}

// The last dimension is a GPU's coalesced one, so it is blocked only on
// request.
bool MayBlock(const Graph& graph, const Map& map, size_t dimension,
              const PassSettings& settings) {
  if (!settings.blocking_dimension.empty()) {
    return graph.symbol(map.ranges[dimension].iterator).name ==
           settings.blocking_dimension;
  }
  return settings.target == Target::kCpu || dimension + 1 < map.ranges.size();
}

bool BlockBestDimension(Graph& graph, Node& node, PassContext& context) {
  std::vector<std::pair<double, BlockingPlan>> plans;
  for (size_t i = 0; i < node.As<Map>()->ranges.size(); ++i) {
    if (!MayBlock(graph, *node.As<Map>(), i, context.settings())) continue;
    Decision<BlockingPlan> decision = Plan(graph, node, i, context.settings());
    if (auto* plan = std::get_if<BlockingPlan>(&decision)) {
      const double rank = context.Rank(plan->proposal);
      plans.emplace_back(rank, std::move(*plan));
    } else {
      context.Refuse(std::get<Refusal>(std::move(decision)));
    }
  }
  std::stable_sort(
      plans.begin(), plans.end(),
      [](const auto& a, const auto& b) { return a.first > b.first; });
  for (auto& [rank, plan] : plans) {
    if (!context.Accepts(plan.proposal)) continue;
    Block& body = plan.blocked.body;
    body[0].location = node.location;
    body.insert(body.begin(),
                Hoist(graph, body[0], plan.terms, plan.rules, &plan.blocked));
    node.kind = std::move(plan.blocked);
    return true;
  }
  return false;
}

struct TilingPlan {
  Proposal proposal;
  Map tiled;
};

// The loops that all points of the map run alike.
bool IsCommonLoop(const Graph& graph, const Map& map, const Node& node) {
  const auto* loop = node.As<Loop>();
  const auto is_load = [](const Expr& part) { return part.op == Op::kLoad; };
  const auto differs = [&](ExprId bound) {
    return Mentions(graph, bound, map.ranges) ||
           graph.exprs().Contains(bound, is_load);
  };
  return loop != nullptr && !differs(loop->range.begin) &&
         !differs(loop->range.end);
}

// Each point keeps its own order, and points are independent.
Decision<TilingPlan> PlanTiling(Graph& graph, const Node& node) {
  const Map& map = *node.As<Map>();
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{
        reason,
        absl::StrCat("cannot tile ", Describe(graph, node), ": ", why),
        {node.location}};
  };
  if (!map.locals.empty()) {
    return refuse(Reason::kShape, "it keeps values in registers");
  }
  TilingPlan plan{.tiled = map};
  const Range tile =
      CutIntoBlocks(graph, plan.tiled, map.ranges.size() - 1, kVectorBlock);
  const Range& tiles = plan.tiled.ranges.back();
  if (FindRange(map.ranges, tiles.iterator) || BindsAny(map.body, {tiles})) {
    return refuse(Reason::kShape, "the name for its tiles is taken");
  }
  double strided = 0;
  for (Node& part : plan.tiled.body) {
    Node* inner = &part;
    if (IsCommonLoop(graph, map, part)) {
      Loop& loop = *part.As<Loop>();
      for (const Access& access : CollectAccesses(graph, loop.body)) {
        strided += MovesWith(graph, access.memlet, loop.range) &&
                   access.memlet.indices.size() > 1 &&
                   IsContiguous(graph, access.memlet, map.ranges.back());
      }
      loop.body = {{Map{{tile}, {}, std::move(loop.body)}, part.location}};
      inner = &loop.body.front();
    } else {
      part = {Map{{tile}, {}, {part}}, part.location};
    }
    if (const auto race =
            DescribeRace(graph, *inner->As<Map>(), SharedSums::kAllowed)) {
      return refuse(Reason::kRace, *race);
    }
  }
  if (const auto race = DescribeRace(graph, plan.tiled, SharedSums::kAllowed)) {
    return refuse(Reason::kRace, *race);
  }
  plan.proposal = {absl::StrCat("run ", Describe(graph, node), " in tiles of ",
                                kVectorBlock),
                   {node.location},
                   {.bytes = strided * kBytesWastedByAStride},
                   {.operations = 2}};
  return plan;
}

}  // namespace

bool TileScans(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCpu) return false;
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    for (Node& node : block) {
      const Map* map = node.As<Map>();
      if (map == nullptr || !IsFlat(graph, *map) ||
          std::none_of(map->body.begin(), map->body.end(),
                       [&](const Node& part) {
                         return IsCommonLoop(graph, *map, part);
                       })) {
        continue;
      }
      Decision<TilingPlan> decision = PlanTiling(graph, node);
      if (!context.Accepts(decision)) continue;
      node.kind = std::get<TilingPlan>(std::move(decision)).tiled;
      changed = true;
    }
  });
  return changed;
}

bool BlockLoops(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    for (Node& node : block) {
      const Map* map = node.As<Map>();
      if (map == nullptr || map->ranges.size() < 2 || !IsFlat(graph, *map)) {
        continue;
      }
      changed = BlockBestDimension(graph, node, context) || changed;
    }
  });
  return changed;
}

}  // namespace mechfuse
