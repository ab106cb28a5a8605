// Iteration order: a map's last dimension is the one that lanes and threads run
// along. This puts last the dimension along which most accesses to the caller's
// arrays are contiguous. Exact.
#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int64_t kFewestLanes = 4;

void OrderIterations(Graph& graph, PassContext& context) {
  ForEachInnermostMap(graph, [&](Node& node) {
    std::vector<Range>& ranges = node.As<Map>()->ranges;
    if (ranges.size() < 2 || HoldsSchedule({&node, 1})) return;
    std::vector<int> votes(ranges.size());
    std::vector<int> stores(ranges.size());
    for (const Access& access : CollectAccesses(graph, node.As<Map>()->body)) {
      const Data& data = graph.data(access.memlet.data);
      if (data.storage != Storage::kArgument || data.shape.size() < 2) continue;
      for (size_t i = 0; i < ranges.size(); ++i) {
        if (!IsContiguous(graph, access.memlet, ranges[i])) continue;
        ++votes[i];
        stores[i] += access.writes();
      }
    }
    // A range that cannot fill a vector loses, unless that scatters stores.
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (context.settings().target == Target::kCpu && stores[i] == 0 &&
          Distance(graph, ranges[i].begin, ranges[i].end)
                  .value_or(kFewestLanes) < kFewestLanes) {
        votes[i] = -1;
      }
    }
    const auto best = static_cast<ptrdiff_t>(Winner(votes, ranges.size() - 1));
    if (votes[best] == votes.back() ||
        !context.Accepts(Proposal{
            absl::StrCat("let '", graph.symbol(ranges[best].iterator).name,
                         "' vary fastest in ", Describe(graph, node)),
            {node.location},
            {.bytes = kBytesWastedByAStride * (votes[best] - votes.back())},
            {}})) {
      return;
    }
    std::rotate(ranges.begin() + best, ranges.begin() + best + 1, ranges.end());
  });
}

Work WorkOfIterationOrder(const Census& c, const PassSettings&) {
  return InPlace(WorkOfVoting(c) + Walks(1, c) + Distances(c.ranges, c),
                 c.wide_maps, c);
}

}  // namespace

Pass IterationOrder() {
  return MakePass("iteration-order", PassKind::kIntrastate,
                  "puts the contiguous dimension last", OrderIterations,
                  WorkOfIterationOrder);
}

}  // namespace mechfuse
