// Tasklet grouping, for a GPU, where each tasklet of a state is a launch. A
// tasklet moves up past independent maps to the tasklet before it, and register
// promotion then joins the two. Exact.
//
//   s = f(x); map i { A }; u = g(x); map j { B }
//     =>  s = f(x); u = g(x); map i { A }; map j { B }
#include <iterator>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

bool Conflict(const Footprint& tasklet, const Footprint& maps) {
  return absl::c_any_of(tasklet.entries(), [&](const Footprint::Entry& entry) {
    const Footprint::Entry* other = maps.Find(entry.data);
    return other != nullptr && (entry.written || other->written);
  });
}

Proposal JointLaunch(const Graph& graph, const Node& first,
                     const Node& second) {
  const std::vector<std::string> names =
      DescribeApart(graph, {&first, &second});
  return {absl::StrCat("launch ", names[1], " with ", names[0]),
          {second.location, first.location},
          {.launches = 2},
          {.launches = 1}};
}

void GroupIn(const Graph& graph, Block& block, PassContext& context) {
  Block result;
  Block maps;  // Since the last tasklet that stayed in its place.
  Footprint passed;
  const auto flush = [&] {
    absl::c_move(maps, std::back_inserter(result));
    maps.clear();
    passed = {};
  };
  for (Node& node : block) {
    const Footprint own(graph, {&node, 1});
    if (node.As<Map>() != nullptr) {
      passed.Add(own);
      maps.push_back(std::move(node));
      continue;
    }
    if (result.empty() || maps.empty() || Conflict(own, passed) ||
        !context.Accepts(JointLaunch(graph, result.back(), node))) {
      flush();
    }
    result.push_back(std::move(node));
  }
  flush();
  block = std::move(result);
}

void GroupTasklets(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCuda) return;
  ForEachState(graph, [&](Block& block) { GroupIn(graph, block, context); });
}

// Each node's footprint joins that of the maps before it, and each move names
// two tasklets.
Work WorkOfTaskletGrouping(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCuda) return InPlace({}, 0, c);
  return WorkOfPass(
      2 * WorkOfFootprint(c) + 2 * WorkOfNewBlocks(c) + Walks(3, c),
      c.loose_tasklets, c);
}

}  // namespace

Pass TaskletGrouping() {
  return MakePass("tasklet-grouping", PassKind::kIntrastate,
                  "gives a GPU's one-thread work one launch", GroupTasklets,
                  WorkOfTaskletGrouping);
}

}  // namespace mechfuse
