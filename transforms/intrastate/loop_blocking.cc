// Loop blocking: one dimension of a map runs in blocks, and what does not
// depend on it is computed once per block.
//
//   map i, k { b[i, k] = f(a[i])*x[i, k] }
//     =>  map i, c { s = f(a[i]); for k in block c { b[i, k] = s*x[i, k] } }
//
// The gain is the hoisting, not tiling for a cache. Exact.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// A block that is a loop stays short, as each trip starts new streams of
// memory.
constexpr int64_t kLoopBlock = 4;

struct BlockingPlan {
  Proposal proposal;
  Map blocked;  // Its body is the inner loop or map, with nothing hoisted yet.
  HoistRules rules;
  std::vector<ExprId> terms;
};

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

// Adds the blocks' bounds to the pool, but changes nothing that the graph
// means.
Decision<BlockingPlan> Plan(Graph& graph, const Node& node, size_t dimension,
                            const PassSettings& settings) {
  const Map& map = *node.As<Map>();
  const Range& range = map.ranges[dimension];
  const std::string subject = absl::StrCat(
      "'", graph.symbol(range.iterator).name, "' of ", Describe(graph, node));
  const Refuser refuse{"cannot block " + subject, {node.location}};
  if (auto pinned = RefuseIfPinned(refuse, {&node, 1})) return *pinned;
  const bool vectorised =
      dimension + 1 == map.ranges.size() && settings.target == Target::kCpu;
  int64_t size = vectorised ? kVectorBlock : kLoopBlock;
  if (settings.blocking_size > 0) size = settings.blocking_size;

  BlockingPlan plan{.blocked = map};
  const Range inner = CutIntoBlocks(graph, node, plan.blocked, dimension, size);
  if (vectorised) {
    plan.blocked.body = {
        {Map{{inner}, std::exchange(plan.blocked.locals, {}), map.body}}};
  } else if (const auto reset = LocalsToReset(graph, map)) {
    plan.blocked.body = {{Loop{inner, map.body}}};
    Block& body = plan.blocked.body[0].As<Loop>()->body;
    body.insert(body.begin(), StoreZeros(graph, *reset));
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
  after.operations += hoisted / trips - hoisted + kOperationsOfTrip;
  after.live_values += static_cast<double>(plan.terms.size());
  plan.proposal = {absl::StrCat("block ", subject, " by ", size, ", and hoist ",
                                plan.terms.size(), " terms"),
                   {node.location},
                   before,
                   after};
  if (plan.terms.empty()) {
    // Other passes would put the one block back into the map.
    if (Distance(graph, range.begin, range.end).value_or(INT64_MAX) <= size) {
      return refuse(Reason::kShape, "it is no longer than a block");
    }
    plan.proposal.objection = {Reason::kNothingToHoist,
                               "all its work depends on that dimension"};
  }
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

void BlockBestDimension(Graph& graph, Node& node, PassContext& context) {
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
    return;
  }
}

void BlockLoops(Graph& graph, PassContext& context) {
  ForEachState(graph, [&](Block& block) {
    for (Node& node : block) {
      const Map* map = node.As<Map>();
      if (map == nullptr || map->ranges.size() < 2 || !IsFlat(graph, *map)) {
        continue;
      }
      BlockBestDimension(graph, node, context);
    }
  });
}

// Each dimension of a wide map is planned on a copy of it, and the plans are
// kept for ranking. A block's bounds hold both of the old ones and ten terms.
Work WorkOfLoopBlocking(const Census& c, const PassSettings&) {
  if (c.wide_maps == 0) return InPlace({}, 0, c);
  Census blocked = c;
  blocked.scope += 1;
  blocked.index_terms = 2 * c.index_terms + 10;
  Census after = WithScalars(Rewritten(blocked, 2), c.terms + c.locals);
  after.nodes += 3 * c.wide_maps;
  after.names += c.ranges + c.wide_maps;
  after.terms += 2 * c.wide_maps * blocked.index_terms;
  after.pooled += c.ranges * 16;
  const Work plan = WorkOfCoverage(c) + WorkOfInvariants(blocked) +
                    Work{c.terms * (1 + c.node_terms)} + Walks(7, c) +
                    Each(2, WorkOfRaceTest(blocked)) + WorkOfCostModel(c);
  return WorkOfPass(c.scope * (WorkOfGraph(c) + Temporary(plan)) +
                        WorkOfGraph(c) + Walks(2, after),
                    c.ranges, after);
}

}  // namespace

Pass LoopBlocking() {
  return MakePass("loop-blocking", PassKind::kIntrastate,
                  "hoists what does not depend on one dimension", BlockLoops,
                  WorkOfLoopBlocking);
}

}  // namespace mechfuse
