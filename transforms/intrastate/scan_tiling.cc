// Scan tiling, for a CPU: a loop down the columns of an array runs for a tile
// of columns at once, so that each trip reads a stretch of a row and not a
// single vector. Exact.
//
//   map c { for k { A } }    =>    map tile { for k { map c in tile { A } } }
#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

struct TilingPlan {
  Proposal proposal;
  Map tiled;
};

// Each point keeps its own order, and points are independent. Adds the tiles'
// bounds to the pool, but changes nothing that the graph means.
Decision<TilingPlan> PlanTiling(Graph& graph, const Node& node) {
  const Map& map = *node.As<Map>();
  const Refuser refuse{"cannot tile " + Describe(graph, node), {node.location}};
  if (auto pinned = RefuseIfPinned(refuse, {&node, 1})) return *pinned;
  if (!map.locals.empty()) {
    return refuse(Reason::kShape, "it keeps values in registers");
  }
  TilingPlan plan{.tiled = map};
  const Range tile = CutIntoBlocks(graph, node, plan.tiled,
                                   map.ranges.size() - 1, kVectorBlock);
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
                   {.operations = kOperationsOfTrip}};
  return plan;
}

void TileScans(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCpu) return;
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
    }
  });
}

// Each node of a map's body gets a map around it, whose range is a block's.
Work WorkOfScanTiling(const Census& c, const PassSettings&) {
  Census after = c;
  after.scope += 1;
  after.index_terms = 2 * c.index_terms + 10;
  const Amount added = c.loops == 0 ? 0 : c.nodes;
  after.nodes += added;
  after.names += 2 * added;
  after.terms += 2 * added * after.index_terms;
  after.pooled += c.maps * 16;
  const Work plan = 2 * WorkOfGraph(after) + WorkOfAccesses(c) +
                    Proofs(3 * c.indices, c) + Each(2, WorkOfRaceTest(after));
  return WorkOfPass(Walks(5, c) + Proofs(10 * c.ranges, c) + plan, c.maps,
                    after);
}

}  // namespace

Pass ScanTiling() {
  return MakePass("scan-tiling", PassKind::kIntrastate,
                  "runs a scan for a tile of columns at once", TileScans,
                  WorkOfScanTiling);
}

}  // namespace mechfuse
