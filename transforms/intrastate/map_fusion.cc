// Map fusion: a producer and its consumer over the same points become one map.
//
//   map i { t[i] = f(a[i]) }    =>    map i { t[i] = f(a[i])
//   map i { b[i] = g(t[i]) }                  b[i] = g(t[i]) }
//
// Register promotion then removes an intermediate that nothing else uses, and
// keeps storing a shared one. Exact, save that fast mode may
// interleave two sums that iterations share.
#include <utility>
#include <vector>

#include "mechfuse/transforms/common/map_groups.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

void FuseMaps(Graph& graph, PassContext& context) {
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
    std::move(groups).ApplyTo(block);
  });
}

// A consumer's candidates are the maps with an edge to it.
Work WorkOfMapFusion(const Census& c, const PassSettings&) {
  return WorkOfFusion(c, NeighbouringPairs(c, c.maps, c.maps));
}

}  // namespace

Pass MapFusion() {
  return MakePass("map-fusion", PassKind::kIntrastate,
                  "fuses producers into their consumers", FuseMaps,
                  WorkOfMapFusion);
}

}  // namespace mechfuse
