// Time blocking: a loop around a map of independent points moves inside it, so
// that each vector of points, or each GPU thread, runs all its steps at once.
//
//   for step {              map i {
//     t = t + dt      =>      t' = t
//     map i { A }             for step { t' = t' + dt; A }
//   }                       }
//                           for step { t = t + dt }
//
// Register promotion then keeps the points' data out of memory between steps.
// Exact, save that fast mode may reorder a sum that iterations share.
#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

struct TimeBlockingPlan {
  Proposal proposal;
  size_t map;                   // Its position in the loop's only state.
  std::vector<DataId> scalars;  // Those that the state's tasklets write.
  std::vector<DataId> reset;    // The locals that each step must set to zero.
};

bool IsMap(const Node& node) { return node.As<Map>() != nullptr; }

// Each point will repeat the tasklets on copies of their scalars, so they may
// not depend on the points.
std::optional<std::string> FindObstacle(const Graph& graph, const Block& nodes,
                                        const Map& map,
                                        std::vector<DataId>& scalars) {
  const DataSet written_by_map = WrittenData(map.body);
  for (const Node& node : nodes) {
    if (IsMap(node)) continue;
    for (const Access& access : CollectAccesses(graph, {&node, 1})) {
      const DataId data = access.memlet.data;
      if (written_by_map.contains(data) ||
          (access.writes() && !access.memlet.indices.empty())) {
        return absl::StrCat("a tasklet beside the map ",
                            access.writes() ? "writes " : "reads ",
                            ToString(graph, access.memlet));
      }
      if (access.writes() &&
          std::find(scalars.begin(), scalars.end(), data) == scalars.end()) {
        scalars.push_back(data);
      }
    }
  }
  return std::nullopt;
}

Decision<TimeBlockingPlan> Plan(const Graph& graph, const Node& node,
                                const PassContext& context) {
  const Loop& loop = *node.As<Loop>();
  const std::string subject = absl::StrCat(
      "the loop over '", graph.symbol(loop.range.iterator).name, "'");
  const Refuser refuse{subject + " is not blocked", {node.location}};
  if (HoldsCall(loop.body)) {
    return refuse(Reason::kOpaqueCall, "it holds a call");
  }
  const State* state =
      loop.body.size() == 1 ? loop.body[0].As<State>() : nullptr;
  if (state == nullptr ||
      std::count_if(state->body.begin(), state->body.end(), IsMap) != 1) {
    return refuse(Reason::kShape, "its body is not one state with one map");
  }
  const auto inner =
      std::find_if(state->body.begin(), state->body.end(), IsMap);
  const Map& map = *inner->As<Map>();
  TimeBlockingPlan plan{.map =
                            static_cast<size_t>(inner - state->body.begin())};
  if (const auto obstacle =
          FindObstacle(graph, state->body, map, plan.scalars)) {
    return refuse(Reason::kRace, *obstacle);
  }
  const DataSet written = WrittenData(state->body);
  for (const ExprId bound : Roots(*inner)) {
    if (Mentions(graph, bound, {loop.range}) ||
        ReadsAny(graph, bound, written)) {
      return refuse(Reason::kBoundsChange, "the map's range changes with it");
    }
  }
  Map blocked{map.ranges, map.locals, {{Loop{loop.range, map.body}}}};
  blocked.locals.insert(blocked.locals.end(), plan.scalars.begin(),
                        plan.scalars.end());
  if (const auto race = DescribeRace(graph, blocked, SharedSums::kAllowed)) {
    return refuse(Reason::kRace, *race);
  }
  if (!context.fast() && !ContendedData(graph, blocked).empty()) {
    return refuse(Reason::kSumOrder, "strict mode keeps the order of its sums");
  }
  const auto reset = LocalsToReset(graph, map);
  if (!reset) {
    return refuse(Reason::kShape, "a local array relies on its zeros");
  }
  plan.reset = *reset;
  const Cost before = CostOf(graph, {&*inner, 1});
  Cost after = before;
  // What changes with the step is not kept in registers, and a CPU would now
  // take it a few elements from each row. What may not run is left out.
  double streamed = 0;
  double wasted = 0;
  for (const Access& access : CollectAccesses(graph, map.body)) {
    if (!MovesWith(graph, access.memlet, loop.range) || access.conditional ||
        !access.scope.empty()) {
      continue;
    }
    streamed +=
        static_cast<double>(SizeOf(graph.data(access.memlet.data).type));
    if (context.settings().target == Target::kCpu &&
        MovesWith(graph, access.memlet, map.ranges.back())) {
      wasted += kBytesWastedByAStride;
    }
  }
  streamed = std::min(streamed, before.bytes);
  after.bytes = (before.bytes - streamed) / kTypicalSteps + streamed + wasted;
  after.launches /= kTypicalSteps;
  plan.proposal = {
      absl::StrCat("move ", subject, " into ", Describe(graph, *inner)),
      {node.location, inner->location},
      before,
      after};
  return plan;
}

Node Apply(Graph& graph, const TimeBlockingPlan& plan, Loop loop) {
  State state = std::move(*loop.body[0].As<State>());
  Node map_node = std::move(state.body[plan.map]);
  Map& map = *map_node.As<Map>();
  Block tasklets = state.body;
  tasklets.erase(tasklets.begin() + static_cast<ptrdiff_t>(plan.map));

  Block step = std::move(state.body);
  step[plan.map] = StoreZeros(graph, plan.reset);
  step.insert(step.begin() + static_cast<ptrdiff_t>(plan.map) + 1,
              std::make_move_iterator(map.body.begin()),
              std::make_move_iterator(map.body.end()));
  Tasklet start;
  ScalarsByElement copies;
  for (const DataId scalar : plan.scalars) {
    const Data original = graph.data(scalar);
    copies[{scalar}] = AddScalar(graph, original.name, original.type, &map);
    start.stores.push_back({{copies[{scalar}]}, graph.Load(scalar)});
  }
  UseScalars(graph, absl::MakeSpan(step), copies);
  map.body = {{std::move(start)}, {Loop{loop.range, std::move(step)}}};
  state.body = {std::move(map_node)};

  // The scalars themselves end as before, also if the map is empty.
  if (!tasklets.empty()) {
    const Range once{graph.AddSymbol("once", SymbolKind::kIterator),
                     graph.exprs().Int(0), graph.exprs().Int(1)};
    state.body.push_back(
        {Map{{once}, {}, {{Loop{loop.range, std::move(tasklets)}}}}});
  }
  return {std::move(state), loop.body[0].location};
}

void BlockTimeLoops(Graph& graph, PassContext& context) {
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    for (Node& node : block) {
      if (!node.As<Loop>()) continue;
      bool has_map = false;
      ForEachNode({&node, 1}, [&](const Node& x) { has_map |= IsMap(x); });
      if (!has_map) continue;
      const Decision<TimeBlockingPlan> decision = Plan(graph, node, context);
      if (!context.Accepts(decision)) continue;
      node = Apply(graph, std::get<TimeBlockingPlan>(decision),
                   std::move(*node.As<Loop>()));
    }
  });
}

// Each loop is planned on a copy of its body. The tasklets beside its map end
// up in two loops, and each scalar that they write gets a local copy.
Work WorkOfTimeBlocking(const Census& c, const PassSettings&) {
  const Amount levels = std::min(c.loops, c.depth);
  Census after = WithScalars(Copied(c, c.loops == 0 ? 1 : 2),
                             levels * (c.stores + c.locals));
  after.nodes += 4 * c.loops;
  after.terms += 2 * c.loops;
  after.names += 2 * c.loops;
  Census blocked = c;
  blocked.scope += 1;
  const Work plan = 2 * WorkOfGraph(after) + WorkOfAccesses(c) +
                    Walks(7, after) + Proofs(2 * c.indices, c) +
                    Each(2, WorkOfRaceTest(blocked)) + WorkOfCoverage(c) +
                    WorkOfCostModel(c);
  return WorkOfPass(Each(levels, plan), c.loops, after);
}

}  // namespace

Pass TimeBlocking() {
  return MakePass("time-blocking", PassKind::kInterstate,
                  "moves a time loop into its map", BlockTimeLoops,
                  WorkOfTimeBlocking);
}

}  // namespace mechfuse
