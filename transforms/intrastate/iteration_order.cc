// Iteration order: a map's last dimension is the one that lanes and threads run
// along. This puts last the dimension along which most accesses to the caller's
// arrays are contiguous. Exact.
#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int64_t kFewestLanes = 4;
constexpr int kWeightInALoop = 4;

bool Gathers(const Graph& graph, const Memlet& memlet) {
  return absl::c_any_of(
      memlet.indices, [&](ExprId index) { return LoadsElement(graph, index); });
}

// For each range, the accesses that would not be scattered with it last. The
// strides of a transient follow the order, but no layout can mend a gather.
std::vector<int> Votes(const Graph& graph, const Map& map, Target target) {
  std::vector<int> votes(map.ranges.size());
  std::vector<bool> stores(map.ranges.size());
  for (const Access& access : CollectAccesses(graph, map.body)) {
    const Memlet& memlet = access.memlet;
    const Data& data = graph.data(memlet.data);
    const bool can_turn =
        data.storage == Storage::kTransient && Gathers(graph, memlet);
    if (data.shape.size() < 2 ||
        (data.storage != Storage::kArgument && !can_turn)) {
      continue;
    }
    for (size_t i = 0; i < votes.size(); ++i) {
      const Range& range = map.ranges[i];
      const bool is_next =
          can_turn ? SteppedDimension(graph, memlet, range).has_value()
                   : IsContiguous(graph, memlet, range);
      if (is_next || (!access.writes() && !MovesWith(graph, memlet, range))) {
        votes[i] += access.scope.empty() ? 1 : kWeightInALoop;
      }
      if (is_next && access.writes()) stores[i] = true;
    }
  }
  // A range that cannot fill a vector loses, unless that scatters stores.
  for (size_t i = 0; i < votes.size(); ++i) {
    const Range& range = map.ranges[i];
    if (target == Target::kCpu && !stores[i] &&
        Distance(graph, range.begin, range.end).value_or(kFewestLanes) <
            kFewestLanes) {
      votes[i] = -1;
    }
  }
  return votes;
}

void OrderIterations(Graph& graph, PassContext& context) {
  ForEachInnermostMap(graph, [&](Node& node) {
    std::vector<Range>& ranges = node.As<Map>()->ranges;
    if (ranges.size() < 2 || HoldsSchedule({&node, 1})) return;
    const std::vector<int> votes =
        Votes(graph, *node.As<Map>(), context.settings().target);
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
  return InPlace(2 * WorkOfVoting(c) + Walks(1, c) + Distances(c.ranges, c),
                 c.wide_maps, c);
}

}  // namespace

Pass IterationOrder() {
  return MakePass("iteration-order", PassKind::kIntrastate,
                  "puts the contiguous dimension last", OrderIterations,
                  WorkOfIterationOrder);
}

}  // namespace mechfuse
