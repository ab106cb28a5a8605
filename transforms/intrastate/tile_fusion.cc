// Tile fusion, for a CPU: a producer is computed for each tile of its only
// consumer, over the box of elements that the tile reads. Its array becomes a
// local that stays in the cache. This serves stencils whose producers are too
// costly to compute at each read.
//
//   map i { t[i] = f(a[i]) }; map i { b[i] = t[i - 1] + t[i + 1] }
//     =>  map tile { local t[1026]; map i in box { ... }; map i in tile { ... }
//     }
//
// The tiles' rims are computed twice. Exact.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/boxes.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/map_groups.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// By the consumer's rank. Its last range stays whole, unless it is the only
// one.
constexpr int64_t kTileEdge[] = {1024, 32, 16};
// A box may be this many times as large as its tile.
constexpr double kMostOverlap = 4;

// A consumer that holds maps is taken as it is, so that chains of producers
// enter the same tiles one by one.
std::optional<Map> InTiles(Graph& graph, const Node& consumer) {
  const Map& map = *consumer.As<Map>();
  if (HoldsMap(map.body)) return map;
  const size_t rank = map.ranges.size();
  if (rank > std::size(kTileEdge) || !IsFlat(graph, map)) return std::nullopt;
  Map tiles{.ranges = map.ranges, .labels = map.labels};
  Map tile{map.ranges, map.locals, map.body};
  tiles.ranges.resize(std::max<size_t>(rank - 1, 1));
  for (size_t i = 0; i < tiles.ranges.size(); ++i) {
    tile.ranges[i] =
        CutIntoBlocks(graph, consumer, tiles, i, kTileEdge[rank - 1]);
  }
  tiles.body.push_back({std::move(tile), consumer.location});
  return tiles;
}

// What `producer` stores outside its locals, if those are transients for
// `consumer` alone, and are all stored at the same indices.
std::vector<Memlet> OutputsFor(const Graph& graph, const Users& users,
                               const Node& producer, const Node& consumer) {
  std::vector<Memlet> outputs;
  const Footprint footprint(graph, {&producer, 1});
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (!entry.written || graph.data(entry.data).storage == Storage::kLocal) {
      continue;
    }
    const auto found = users.find(entry.data);
    outputs.push_back(entry.accesses.front().memlet);
    const auto is_alike = [&](const Access& access) {
      return access.memlet.indices == outputs.front().indices;
    };
    if (found == users.end() || found->second.size() != 2 ||
        found->second[1].node != &consumer || found->second[1].writes ||
        !absl::c_all_of(entry.accesses, is_alike)) {
      return {};
    }
  }
  return outputs;
}

class TilePlanner {
 public:
  TilePlanner(Graph& graph, const Node& producer, Map tiles,
              std::vector<Memlet> outputs)
      : graph_(graph),
        producer_(producer),
        tiles_(std::move(tiles)),
        outputs_(std::move(outputs)) {}

  // Narrows the producer to the box. Returns how many times the tiles then
  // compute each element, or nothing if that is not bounded.
  std::optional<double> Narrow() {
    ExprPool& exprs = graph_.exprs();
    std::vector<Access> reads = CollectAccesses(graph_, tiles_.body);
    std::erase_if(reads,
                  [&](const Access& x) { return !IsOutput(x.memlet.data); });
    if (reads.empty()) return std::nullopt;
    box_ = BoxOf(graph_, reads, tiles_.ranges, ChangingData(tiles_));
    std::vector<Range>& ranges = producer_.As<Map>()->ranges;
    std::vector<Range> unused = tiles_.ranges;
    const std::vector<Range> whole = ranges;
    double overlap = 1;
    for (size_t d = 0; d < box_.size(); ++d) {
      const ExprId index = outputs_.front().indices[d];
      const Range* own = ShiftedRange(graph_, index, whole);
      const auto tile = absl::c_find_if(unused, [&](const Range& range) {
        return box_[d] &&
               CoefficientOf(exprs, box_[d]->first, range.iterator) > 0;
      });
      if (own == nullptr || tile == unused.end()) {
        box_[d].reset();
        continue;
      }
      const auto& [first, length] = *box_[d];
      overlap *=
          static_cast<double>(length) /
          static_cast<double>(CoefficientOf(exprs, first, tile->iterator));
      unused.erase(tile);
      const ExprId shift =
          Difference(graph_, index, exprs.Symbol(own->iterator));
      const ExprId begin = Difference(graph_, Spell(graph_, first), shift);
      Range& range = ranges[own - whole.data()];
      range.begin = exprs.Make(Op::kMax, {range.begin, begin});
      range.end = exprs.Make(
          Op::kMin, {range.end, Difference(graph_, begin, exprs.Int(-length))});
    }
    if (!unused.empty() || overlap > kMostOverlap) return std::nullopt;
    return overlap;
  }

  Map Fused() && {
    tiles_.body.insert(tiles_.body.begin(), producer_);
    absl::flat_hash_map<DataId, DataId> locals;
    for (const Memlet& output : outputs_) {
      const Data whole = graph_.data(output.data);
      Data local{whole.name + ".tile", whole.type, Storage::kLocal,
                 whole.shape};
      for (size_t d = 0; d < box_.size(); ++d) {
        if (box_[d]) local.shape[d] = graph_.exprs().Int(box_[d]->length);
      }
      locals[output.data] = tiles_.locals.emplace_back(graph_.AddData(local));
    }
    Redirect(graph_, absl::MakeSpan(tiles_.body),
             [&](const Memlet& memlet) -> std::optional<Memlet> {
               if (!IsOutput(memlet.data)) return std::nullopt;
               Memlet moved{locals.at(memlet.data), memlet.indices};
               for (size_t d = 0; d < box_.size(); ++d) {
                 if (!box_[d]) continue;
                 moved.indices[d] = Difference(graph_, moved.indices[d],
                                               Spell(graph_, box_[d]->first));
               }
               return moved;
             });
    return std::move(tiles_);
  }

 private:
  bool IsOutput(DataId data) const {
    return absl::c_any_of(outputs_,
                          [&](const Memlet& x) { return x.data == data; });
  }

  Graph& graph_;
  Node producer_;
  Map tiles_;
  std::vector<Memlet> outputs_;
  AccessBox box_;
};

std::optional<Decision<NestPlan>> PlanTiles(Graph& graph, const Block& block,
                                            const Dataflow& dataflow,
                                            const Users& users, size_t first,
                                            size_t second) {
  const std::vector<Memlet> outputs =
      OutputsFor(graph, users, block[first], block[second]);
  if (outputs.empty() || outputs.front().indices.empty()) return std::nullopt;
  const Block pair = {block[first], block[second]};
  if (IsPinned(pair)) return std::nullopt;
  std::optional<Map> tiles = InTiles(graph, pair[1]);
  if (!tiles || BindsAny({&pair[0], 1}, tiles->ranges)) return std::nullopt;
  TilePlanner planner(graph, pair[0], *std::move(tiles), outputs);
  const std::optional<double> overlap = planner.Narrow();
  // Without a rim, it is for map fusion to decide.
  if (!overlap || (*overlap == 1 && RangesOf(pair[0]) == RangesOf(pair[1]))) {
    return std::nullopt;
  }

  const std::string subject =
      absl::StrCat("compute '", graph.data(outputs[0].data).name,
                   "' for each tile of ", Describe(graph, pair[1]));
  const Refuser refuse{"cannot " + subject,
                       {pair[0].location, pair[1].location}};
  if (HoldsCall({&block[first], second - first + 1}) ||
      dataflow.NodeBetween(first, second)) {
    return refuse(Reason::kNodeBetween, "other work must run between them");
  }
  const Coverage coverage(graph, pair, {});
  for (const Memlet& output : outputs) {
    if (!coverage.ReadsOldValue(output.data)) continue;
    return refuse(Reason::kPartialCopy, "some elements may not be written");
  }
  for (const Footprint::Entry& entry : dataflow.footprint(first).entries()) {
    if (!dataflow.footprint(second).Writes(entry.data)) continue;
    return refuse(Reason::kSourceChanges,
                  "its source changes while it is read");
  }
  for (const ExprId bound : Roots(pair[1])) {
    if (!ReadsAny(graph, bound, coverage.written())) continue;
    return refuse(Reason::kBoundsChange, "it sets that map's range");
  }
  // The array was written, fetched before that, and read.
  const Cost own = CostOf(graph, {&pair[0], 1});
  double traffic = 0;
  for (const Memlet& output : outputs) {
    traffic += static_cast<double>(3 * SizeOf(graph.data(output.data).type));
  }
  NestPlan plan{{subject,
                 refuse.locations,
                 {.bytes = traffic, .operations = own.operations},
                 {.operations = *overlap * own.operations}},
                {{std::move(planner).Fused(), pair[1].location}}};
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

// The last consumers first, so that each is cut into tiles only once.
bool FuseOneTile(Graph& graph, Block& block, PassContext& context) {
  Dataflow dataflow(graph, block);
  std::optional<Users> users;
  for (size_t second = block.size(); second-- > 0;) {
    for (const size_t first : dataflow.Predecessors(second)) {
      if (!block[first].As<Map>() || !block[second].As<Map>() ||
          HoldsMap(block[first].As<Map>()->body)) {
        continue;
      }
      if (!users) users = FindUsers(graph);
      Draft draft(graph);
      auto decision = PlanTiles(graph, block, dataflow, *users, first, second);
      if (!decision || !context.Accepts(*decision)) continue;
      draft.Keep();
      ReplacePair(block, dataflow, first, second,
                  std::get<NestPlan>(*std::move(decision)).nodes);
      return true;
    }
  }
  return false;
}

void FuseTiles(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCpu) return;
  ForEachState(graph, [&](Block& block) {
    while (HasSeveralMaps(block) && FuseOneTile(graph, block, context)) {
    }
  });
}

// After each fusion the search starts anew. A producer gets past the test of
// its outputs with one consumer only.
Work WorkOfTileFusion(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCpu || c.maps < 2) {
    return InPlace(Work{c.nodes}, 0, c);
  }
  const Amount pairs = NeighbouringPairs(c, c.maps, c.maps);
  const Census after = WithScalars(WithBlocks(Rewritten(c, 2)), c.stores);
  return Each(c.maps, WorkOfDataflow(c) + WorkOfAccesses(c) +
                          Each(pairs, WorkOfFootprint(c) + WorkOfGraph(c))) +
         WorkOfRebuilding(after, c.maps * (c.maps.value() - 1));
}

}  // namespace

Pass TileFusion() {
  return MakePass("tile-fusion", PassKind::kIntrastate,
                  "computes a producer for each tile of its consumer",
                  FuseTiles, WorkOfTileFusion);
}

}  // namespace mechfuse
