#include "mechfuse/transforms/common/nests.h"

#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

bool MakeLoops(Graph& graph, Block& block, std::vector<DataId>& locals) {
  for (Node& node : block) {
    if (auto* map = node.As<Map>()) {
      const std::optional<std::vector<DataId>> reset =
          LocalsToReset(graph, *map);
      if (!reset) return false;
      absl::c_copy(map->locals, std::back_inserter(locals));
      const std::vector<Range> ranges = map->ranges;
      Block body = std::move(map->body);
      if (!reset->empty()) body.insert(body.begin(), StoreZeros(graph, *reset));
      for (size_t i = ranges.size() - 1; i > 0; --i) {
        body = {{Loop{ranges[i], std::move(body)}, node.location}};
      }
      node.kind = Loop{ranges.front(), std::move(body)};
    }
    for (Block* body : Bodies(node)) {
      if (!MakeLoops(graph, *body, locals)) return false;
    }
  }
  return true;
}

}  // namespace

bool IsPinned(absl::Span<const Node> nodes) {
  return HoldsCall(nodes) || HoldsSchedule(nodes);
}

std::optional<Refusal> RefuseIfPinned(const Refuser& refuse,
                                      absl::Span<const Node> nodes) {
  if (HoldsCall(nodes)) return refuse(Reason::kOpaqueCall, "it holds a call");
  if (!HoldsSchedule(nodes)) return std::nullopt;
  return refuse(Reason::kScheduled, "its schedule is settled");
}

std::optional<std::string> DescribeAnyRace(const Graph& graph,
                                           absl::Span<const Node> nodes) {
  std::optional<std::string> race;
  ForEachNode(nodes, [&](const Node& node) {
    if (race || node.As<Map>() == nullptr) return;
    race = DescribeRace(graph, *node.As<Map>(), SharedSums::kAllowed);
  });
  return race;
}

bool HoldsRange(const Block& nodes) {
  bool found = false;
  ForEachOrdinaryNode(
      nodes, [&](const Node& node) { found |= !RangesOf(node).empty(); });
  return found;
}

bool HoldsReduction(absl::Span<const Node> nodes) {
  bool found = false;
  ForEachNode(nodes, [&](const Node& node) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) found |= store.accumulates;
    }
  });
  return found;
}

void ForEachStore(Block& nodes, absl::FunctionRef<void(Store&)> visit) {
  ForEachNode(nodes, [&](Node& node) {
    if (auto* tasklet = node.As<Tasklet>()) {
      absl::c_for_each(tasklet->stores, visit);
    }
  });
}

Map Nested(const Node& map, size_t count) {
  Map inner = *map.As<Map>();
  const auto rest = inner.ranges.begin() + static_cast<ptrdiff_t>(count);
  Map outer{.ranges = {inner.ranges.begin(), rest},
            .labels = std::exchange(inner.labels, {})};
  inner.ranges.erase(inner.ranges.begin(), rest);
  outer.body.push_back({std::move(inner), map.location});
  return outer;
}

bool MakeInnerMapsLoops(Graph& graph, Map& owner) {
  return MakeLoops(graph, owner.body, owner.locals);
}

Draft::~Draft() {
  for (size_t i = graph_.data_capacity(); i-- > first_;) {
    const auto id = static_cast<DataId>(i);
    if (graph_.HasData(id)) graph_.RemoveData(id);
  }
}

void RebuildNodes(Graph& graph, Block& block, PassContext& context,
                  NestPlanner planner) {
  for (size_t i = 0; i < block.size(); ++i) {
    Draft draft(graph);
    std::optional<Decision<NestPlan>> decision = planner(block[i]);
    if (!decision || !context.Accepts(*decision)) continue;
    draft.Keep();
    Block& nodes = std::get<NestPlan>(*decision).nodes;
    block[i] = std::move(nodes.front());
    block.insert(block.begin() + static_cast<ptrdiff_t>(i) + 1,
                 std::make_move_iterator(nodes.begin() + 1),
                 std::make_move_iterator(nodes.end()));
    i += nodes.size() - 1;
  }
}

void RebuildMaps(Graph& graph, PassContext& context, NestPlanner planner) {
  ForEachState(graph, [&](Block& block) {
    RebuildNodes(graph, block, context, [&](const Node& node) {
      return node.As<Map>() != nullptr ? planner(node) : std::nullopt;
    });
  });
}

// A block's two bounds hold the old ones and five terms more.
Census WithBlocks(const Census& c) {
  Census after = c;
  after.scope += 1;
  after.depth += 1;
  after.index_terms = 2 * c.index_terms + 5;
  after.nodes += c.maps;
  after.names += 2 * c.ranges;
  after.indices += 2 * c.ranges;
  after.terms += 2 * c.ranges * after.index_terms;
  after.pooled += 12 * c.ranges;
  after.text += 8;
  return after;
}

Census WithPartials(const Census& c) {
  Census after = WithScalars(c, 2 * c.stores + c.locals);
  after.nodes += 2 * c.stores + c.ranges;
  after.depth += c.scope;
  after.pooled += c.terms;
  return after;
}

Work WorkOfRebuilding(const Census& after, Amount plans) {
  const Work plan = WorkOfGraph(after) + Walks(4, after) +
                    WorkOfCoverage(after) +
                    Each(after.scope, WorkOfRaceTest(after));
  return WorkOfPass(Each(plans, plan), after.maps + after.loops, after);
}

}  // namespace mechfuse
