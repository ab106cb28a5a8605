#include "mechfuse/transforms/intrastate/map_fusion.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/intrastate/map_groups.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// A map is offered to this many earlier ones; trying all pairs is quadratic.
constexpr size_t kParallelCandidates = 8;

}  // namespace

bool FuseMaps(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachDataflowBlock(graph, [&](Block& block, const Place&) {
    if (!HasSeveralMaps(block)) return;
    MapGroups groups(graph, block, context);
    for (size_t consumer = 0; consumer < block.size(); ++consumer) {
      if (!groups.IsMap(consumer)) continue;
      // The latest first: an earlier producer may reach us through it.
      const std::vector<size_t>& before = groups.Predecessors(consumer);
      std::vector<size_t> producers(before.rbegin(), before.rend());
      std::erase_if(producers, [&](size_t node) {
        return !groups.IsMap(node) || !groups.ShareAFlow(node, consumer);
      });
      groups.FuseWith(consumer, std::move(producers));
    }
    changed = std::move(groups).ApplyTo(block) || changed;
  });
  return changed;
}

bool FuseParallelMaps(Graph& graph, PassContext& context) {
  bool changed = false;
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
    changed = std::move(groups).ApplyTo(block) || changed;
  });
  return changed;
}

}  // namespace mechfuse
