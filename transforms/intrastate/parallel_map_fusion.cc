// Parallel map fusion: maps over the same points, between which no value flows,
// become one, so that they share loads, gathers and a launch. As exact as map
// fusion.
#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/common/map_groups.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// A map is offered to this many earlier ones; trying all pairs is quadratic.
constexpr size_t kParallelCandidates = 8;

void FuseParallelMaps(Graph& graph, PassContext& context) {
  ForEachDataflowBlock(graph, [&](Block& block, const Place&) {
    if (!HasSeveralMaps(block)) return;
    MapGroups groups(graph, block, context);
    absl::flat_hash_map<size_t, std::vector<size_t>> latest_by_range;
    for (size_t map = 0; map < block.size(); ++map) {
      if (!groups.IsMap(map)) continue;
      std::vector<size_t>& latest = latest_by_range[groups.RangeClass(map)];
      std::vector<size_t> peers = latest;
      std::erase_if(peers,
                    [&](size_t peer) { return groups.ShareAFlow(peer, map); });
      groups.FuseWith(map, std::move(peers));
      std::erase_if(latest,
                    [&](size_t peer) { return groups.AreFused(peer, map); });
      latest.insert(latest.begin(), map);
      if (latest.size() > kParallelCandidates) latest.pop_back();
    }
    std::move(groups).ApplyTo(block);
  });
}

Work WorkOfParallelMapFusion(const Census& c, const PassSettings&) {
  return WorkOfFusion(c,
                      c.maps * std::min<Amount>(c.maps, kParallelCandidates));
}

}  // namespace

Pass ParallelMapFusion() {
  return MakePass("parallel-map-fusion", PassKind::kIntrastate,
                  "fuses independent maps over the same points",
                  FuseParallelMaps, WorkOfParallelMapFusion);
}

}  // namespace mechfuse
