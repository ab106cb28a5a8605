// Lane choice: a nest's lanes, of a vector or of a warp, go on the range where
// they cost least.
//
//   map e, k { map m in 0:3 { A } }  =>  map e, k { for m in 0:3 { A } }
//   map i { for j { s = s + a[i, j] } }
//     =>  map i threads { map j lanes { s += a[i, j] } }
//
// A CPU may also do best without lanes, as on the rows of a sparse matrix.
// Exact, save that fast mode may reorder a running sum.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/analysis/lane_cost.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/common/parallel_loops.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// The costs are rough, so a schedule must be clearly better to be proposed.
constexpr double kWorthAChange = 0.8;
// A shorter loop does not fill the lanes.
constexpr double kFewestTripsForLanes = 16;
// One range alone seldom has points for all of a GPU's threads.
constexpr double kIdleThreadsOfOneRange = 2;

enum class Depth { kOutermost, kInnermost };

// Puts lanes on the outermost or the innermost long ranges inside one nest.
class InnerLanes {
 public:
  InnerLanes(Graph& graph, LoopParallelizer& parallelizer, Map& nest,
             Depth depth)
      : graph_(graph),
        parallelizer_(parallelizer),
        nest_(nest),
        depth_(depth) {}

  // False if there is no such range, or one holds a map that cannot be a loop.
  bool Place() {
    if (!PlaceIn(nest_.body) || !is_valid_) return false;
    const auto give_up_moved = [&](Map& map) {
      std::erase_if(map.locals, [&](DataId id) { return moved_.contains(id); });
    };
    give_up_moved(nest_);
    ForEachNode(nest_.body, [&](Node& node) {
      auto* map = node.As<Map>();
      if (map != nullptr && HoldsMap(map->body)) give_up_moved(*map);
    });
    return true;
  }

 private:
  bool PlaceIn(Block& block) {
    bool placed = false;
    Block result;
    for (Node& node : block) {
      std::optional<Block> on_lanes;
      if (depth_ == Depth::kOutermost) on_lanes = OnLanes(node);
      bool is_below = false;
      for (Block* body : Bodies(node)) {
        if (!on_lanes && !IsRare(node)) is_below = PlaceIn(*body) || is_below;
      }
      if (depth_ == Depth::kInnermost && !is_below) on_lanes = OnLanes(node);
      placed = placed || is_below || on_lanes;
      if (on_lanes) {
        absl::c_move(*on_lanes, std::back_inserter(result));
      } else {
        result.push_back(std::move(node));
      }
    }
    block = std::move(result);
    return placed;
  }

  std::optional<Block> OnLanes(const Node& node) {
    if (RangesOf(node).empty() ||
        LikelyTrips(graph_, RangesOf(node).back()) < kFewestTripsForLanes) {
      return std::nullopt;
    }
    std::optional<Block> nodes = Block{node};
    if (const auto* loop = node.As<Loop>()) {
      if (auto map = parallelizer_.AsMap(loop->range, loop->body, true)) {
        moved_.insert(map->locals.begin(), map->locals.end());
        nodes->front().kind = *std::move(map);
      } else {
        nodes = parallelizer_.AsSearch(node, nest_);
      }
    }
    if (!nodes) return std::nullopt;
    for (Node& part : *nodes) {
      auto* map = part.As<Map>();
      if (map == nullptr) continue;
      if (!MakeInnerMapsLoops(graph_, *map)) is_valid_ = false;
      map->ranges.back().schedule = RangeSchedule::kLanes;
    }
    return nodes;
  }

  Graph& graph_;
  LoopParallelizer& parallelizer_;
  Map& nest_;
  const Depth depth_;
  DataSet moved_;  // Locals that have gone to maps on lanes.
  bool is_valid_ = true;
};

void KeepLanesOff(Map& map, Target target) {
  for (Range& range : map.ranges) {
    range.schedule = target == Target::kCuda ? RangeSchedule::kGrid
                                             : RangeSchedule::kSequential;
  }
  if (target == Target::kCpu) map.ranges[0].schedule = RangeSchedule::kThreads;
}

class LaneChooser {
 public:
  LaneChooser(Graph& graph, const PassContext& context)
      : graph_(graph),
        target_(context.settings().target),
        parallelizer_(graph, context) {}

  std::optional<Decision<NestPlan>> Plan(const Node& node) {
    const Map& map = *node.As<Map>();
    if (!HoldsRange(map.body) || IsPinned({&node, 1})) return std::nullopt;
    const double before = CostPerPoint(graph_, map, target_).operations;
    best_ = {{.locations = {node.location},
              .before = {.operations = before},
              .after = {.operations = kWorthAChange * before}}};
    // Any gain will do here, as it states no schedule. A GPU's thread runs
    // inner maps as loops anyway, but later passes know more of loops.
    if (Map loops = map;
        HoldsMap(map.body) && MakeInnerMapsLoops(graph_, loops)) {
      Consider(node, std::move(loops), "make loops of the maps in ",
               kWorthAChange);
    }
    if (Map scalar = map;
        target_ == Target::kCpu && MakeInnerMapsLoops(graph_, scalar)) {
      KeepLanesOff(scalar, target_);
      Consider(node, std::move(scalar), "use no lanes in ", 1);
    }
    for (const Depth depth : {Depth::kInnermost, Depth::kOutermost}) {
      Draft draft(graph_);
      Map inner = map;
      if (!InnerLanes(graph_, parallelizer_, inner, depth).Place()) break;
      KeepLanesOff(inner, target_);
      const bool adds_threads =
          target_ == Target::kCuda && map.ranges.size() == 1;
      if (Consider(node, std::move(inner), "put lanes on the inner ranges of ",
                   adds_threads ? 1 / kIdleThreadsOfOneRange : 1)) {
        draft.Keep();
      }
    }
    if (best_.nodes.empty()) return std::nullopt;
    return std::move(best_);
  }

 private:
  bool Consider(const Node& node, Map map, absl::string_view what,
                double weight) {
    const double cost = weight * CostPerPoint(graph_, map, target_).operations;
    Block nodes = {{std::move(map), node.location}};
    if (cost >= best_.proposal.after.operations ||
        DescribeAnyRace(graph_, nodes)) {
      return false;
    }
    best_.proposal.description = absl::StrCat(what, Describe(graph_, node));
    best_.proposal.after.operations = cost;
    best_.nodes = std::move(nodes);
    return true;
  }

  Graph& graph_;
  const Target target_;
  LoopParallelizer parallelizer_;
  NestPlan best_;
};

void ChooseLanes(Graph& graph, PassContext& context) {
  LaneChooser chooser(graph, context);
  RebuildMaps(graph, context,
              [&](const Node& node) { return chooser.Plan(node); });
}

// Four schedules are built for each nest, and two try each level's loops.
Work WorkOfLaneChoice(const Census& c, const PassSettings&) {
  if (c.scope <= 1) return InPlace(Work{2 * c.nodes}, 0, c);
  return WorkOfSensitivity(c) +
         WorkOfRebuilding(WithPartials(Copied(c, 2)), 2 * c.scope);
}

}  // namespace

Pass LaneChoice() {
  return MakePass("lane-choice", PassKind::kIntrastate,
                  "puts the lanes on the range where they cost least",
                  ChooseLanes, WorkOfLaneChoice);
}

}  // namespace mechfuse
