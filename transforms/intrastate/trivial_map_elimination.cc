// Trivial-map elimination: drops dimensions of one point, and unwraps a map
// that has no other. On a GPU a tasklet in a state is a kernel of one thread,
// so a cheap one is promoted into the map that it feeds. Exact.
#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/promotion.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Puts the only value of each one-point range in place of its iterator. Returns
// whether there was any. A map left with no range must give way to its body.
bool FoldSinglePoints(Graph& graph, Map& map) {
  Substitution values;
  std::vector<Range> others;
  for (const Range& range : map.ranges) {
    if (graph.exprs().AsConstant(range.begin) &&
        Distance(graph, range.begin, range.end) == 1) {
      values[range.iterator] = range.begin;
    } else {
      others.push_back(range);
    }
  }
  const bool is_plain =
      map.locals.empty() &&
      std::all_of(map.body.begin(), map.body.end(),
                  [](const Node& node) { return node.As<Tasklet>(); });
  if (values.empty() || (others.empty() && !is_plain) || HoldsCall(map.body)) {
    return false;
  }
  Substitute(graph, absl::MakeSpan(map.body), values);
  map.ranges = std::move(others);
  return true;
}

void EliminateTrivialMaps(Graph& graph, PassContext& context) {
  bool folded = false;
  ForEachState(graph, [&](Block& block) {
    Block result;
    for (Node& node : block) {
      auto* map = node.As<Map>();
      if (map != nullptr && !HoldsSchedule({&node, 1}) &&
          FoldSinglePoints(graph, *map)) {
        folded = true;
      }
      if (map != nullptr && map->ranges.empty()) {
        std::move(map->body.begin(), map->body.end(),
                  std::back_inserter(result));
      } else {
        result.push_back(std::move(node));
      }
    }
    block = std::move(result);
  });
  if (folded) context.Note("drop dimensions of one point");
  if (context.settings().target != Target::kCuda) return;
  PromoteProducers(graph, context, [&](const Node& node) {
    return node.As<Tasklet>() &&
           !IsWorthAKernel(OperationsOf(graph, Roots(node)));
  });
}

// The producers are tasklets, and only on a GPU.
Work WorkOfTrivialMapElimination(const Census& c,
                                 const PassSettings& settings) {
  const bool promotes = settings.target == Target::kCuda;
  return Walks(3, c) + Distances(c.ranges, c) +
         WorkOfPromoting(c, promotes ? c.loose_tasklets : 0, c.maps);
}

}  // namespace

Pass TrivialMapElimination() {
  return MakePass("trivial-map-elimination", PassKind::kIntrastate,
                  "removes maps and kernels of one point", EliminateTrivialMaps,
                  WorkOfTrivialMapElimination);
}

}  // namespace mechfuse
