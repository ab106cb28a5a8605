// Register tiling: four rows of a map run their loops as one, so that what does
// not depend on the row is loaded once for all four.
//
//   map i, j { for k { s += a[i, k]*b[k, j] } }
//     =>  map t, j { for k { s0 += a[4*t, k]*b[k, j]; ...; s3 += ... } }
//         map i in the last rows, j { as before }
//
// On a CPU the columns also run in narrow blocks, outside the rows, so that
// their part of `b` stays in the cache. Exact.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/analysis/lane_cost.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

constexpr int64_t kRowsInRegisters = 4;
constexpr int64_t kColumnsInCache = 32;
// Four copies of a longer body would not fit the registers.
constexpr double kMostTiledOperations = 24;

// The loads in the loops of `map` that stream with the loop and the lanes, and
// are the same for all points of `rows`.
double LoadsSharedBy(const Graph& graph, const Map& map, const Range& rows) {
  double shared = 0;
  for (const Node& node : map.body) {
    const auto* loop = node.As<Loop>();
    if (loop == nullptr || !IsCommonLoop(graph, map, node) ||
        LikelyTrips(graph, loop->range) < kColumnsInCache) {
      continue;
    }
    for (const Access& access : CollectAccesses(graph, loop->body)) {
      shared += !access.writes() && !MovesWith(graph, access.memlet, rows) &&
                MovesWith(graph, access.memlet, loop->range) &&
                MovesWith(graph, access.memlet, map.ranges.back());
    }
  }
  return shared;
}

// Rows are independent, so their nodes may alternate.
Map Jammed(Graph& graph, const Node& node, size_t dimension,
           const Range& tiles) {
  ExprPool& exprs = graph.exprs();
  const Map& map = *node.As<Map>();
  const Range& rows = map.ranges[dimension];
  const Term first =
      Term(exprs, exprs.Symbol(tiles.iterator)) * kRowsInRegisters +
      Term(exprs, rows.begin);
  Map jammed{.ranges = map.ranges, .labels = map.labels};
  jammed.ranges[dimension] = tiles;
  std::vector<Block> copies;
  for (int row = 0; row < kRowsInRegisters; ++row) {
    Map copy = *Clone(graph, node).As<Map>();
    Substitute(graph, absl::MakeSpan(copy.body),
               {{rows.iterator, Respell(graph, (first + row).id())}});
    absl::c_copy(copy.locals, std::back_inserter(jammed.locals));
    copies.push_back(std::move(copy.body));
  }
  for (size_t i = 0; i < map.body.size(); ++i) {
    const bool is_common = IsCommonLoop(graph, map, map.body[i]);
    for (Block& copy : copies) {
      if (is_common && &copy != &copies.front()) {
        absl::c_move(copy[i].As<Loop>()->body,
                     std::back_inserter(jammed.body.back().As<Loop>()->body));
      } else {
        jammed.body.push_back(std::move(copy[i]));
      }
    }
  }
  return jammed;
}

Map InColumnBlocks(Graph& graph, const Node& node, Map map) {
  Map outer{.ranges = map.ranges, .labels = std::exchange(map.labels, {})};
  map.ranges = {CutIntoBlocks(graph, node, outer, outer.ranges.size() - 1,
                              kColumnsInCache)};
  map.ranges.back().schedule = RangeSchedule::kLanes;
  std::swap(outer.ranges.back(), outer.ranges[outer.ranges.size() - 2]);
  outer.ranges.front().schedule = RangeSchedule::kThreads;
  outer.body.push_back({std::move(map), node.location});
  return outer;
}

std::optional<Decision<NestPlan>> PlanRegisterTiles(Graph& graph,
                                                    const Node& node,
                                                    Target target) {
  const Map& map = *node.As<Map>();
  if (map.ranges.size() < 2 || HoldsMap(map.body) || IsPinned({&node, 1})) {
    return std::nullopt;
  }
  const size_t dimension = map.ranges.size() - 2;
  const Range& rows = map.ranges[dimension];
  const double shared = LoadsSharedBy(graph, map, rows);
  const auto is_array = [&](DataId id) {
    return !graph.data(id).shape.empty();
  };
  const Cost cost = CostOf(graph, {&node, 1});
  if (shared == 0 || cost.operations > kMostTiledOperations ||
      absl::c_any_of(map.locals, is_array) ||
      LikelyTrips(graph, rows) < 2 * kRowsInRegisters) {
    return std::nullopt;
  }
  const std::string name = graph.symbol(rows.iterator).name;
  const Refuser refuse{"cannot tile " + Describe(graph, node), {node.location}};
  ExprPool& exprs = graph.exprs();
  const Term points(exprs, Difference(graph, rows.end, rows.begin));
  const Term count = Call(Op::kFloorDiv, Call(Op::kMax, points, points.Like(0)),
                          points.Like(kRowsInRegisters));
  const Range tiles{FreshIterator(graph, node, name + ".tile"), exprs.Int(0),
                    count.id()};
  Map tiled = Jammed(graph, node, dimension, tiles);
  Map rest = map;
  rest.ranges[dimension].begin =
      Respell(graph, (Term(exprs, rows.begin) + count * kRowsInRegisters).id());
  if (target == Target::kCpu) {
    tiled = InColumnBlocks(graph, node, std::move(tiled));
    rest.ranges.back().schedule = RangeSchedule::kLanes;
  } else {
    for (Range& range : tiled.ranges) range.schedule = RangeSchedule::kGrid;
    for (Range& range : rest.ranges) range.schedule = RangeSchedule::kGrid;
  }
  Cost after = cost;
  after.bytes -= shared * sizeof(double) * (1 - 1.0 / kRowsInRegisters);
  NestPlan plan{
      {absl::StrCat("run ", kRowsInRegisters, " points of '", name,
                    "' at once in ", Describe(graph, node)),
       {node.location},
       cost,
       after},
      {{std::move(tiled), node.location}, {std::move(rest), node.location}}};
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

void TileForRegisters(Graph& graph, PassContext& context) {
  RebuildMaps(graph, context, [&](const Node& node) {
    return PlanRegisterTiles(graph, node, context.settings().target);
  });
}

Work WorkOfRegisterTiling(const Census& c, const PassSettings&) {
  if (c.wide_maps == 0) return InPlace(Work{c.nodes}, 0, c);
  if (c.loops == 0) return InPlace(Walks(3, c) + WorkOfCostModel(c), 0, c);
  Census after = WithBlocks(Copied(c, kRowsInRegisters + 1));
  after.conflicts = kRowsInRegisters * kRowsInRegisters * c.conflicts;
  return WorkOfRebuilding(after, 1);
}

}  // namespace

Pass RegisterTiling() {
  return MakePass("register-tiling", PassKind::kIntrastate,
                  "shares a loop's loads among four rows", TileForRegisters,
                  WorkOfRegisterTiling);
}

}  // namespace mechfuse
