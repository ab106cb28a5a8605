// Map collapsing: a map that holds nothing but a map, or a loop of independent
// trips, takes over its ranges. Later passes then see one form of a nest,
// however it was written. Exact.
//
//   map i { map j { A } }  =>  map i, j { A }
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/common/parallel_loops.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// Whether the host could evaluate `bound`, ahead of the map over `ranges`.
bool IsKnownAhead(const Graph& graph, ExprId bound,
                  absl::Span<const Range> ranges) {
  return !Mentions(graph, bound, ranges) && !LoadsElement(graph, bound);
}

std::optional<Decision<NestPlan>> PlanCollapse(Graph& graph, const Node& node,
                                               LoopParallelizer& parallelizer) {
  const Map& outer = *node.As<Map>();
  if (outer.body.size() != 1 || RangesOf(outer.body[0]).empty()) {
    return std::nullopt;
  }
  const Node& inner = outer.body[0];
  const auto* loop = inner.As<Loop>();
  std::optional<Map> map =
      loop == nullptr ? *inner.As<Map>()
                      : parallelizer.AsMap(loop->range, loop->body, false);
  if (!map) return std::nullopt;
  const std::string subject =
      absl::StrCat("collapse ", Describe(graph, node), " with the ",
                   loop == nullptr ? "map" : "loop", " in it");
  const Refuser refuse{"cannot " + subject, {node.location, inner.location}};
  if (auto pinned = RefuseIfPinned(refuse, {&node, 1})) return *pinned;
  const auto is_inner = [&](DataId id) {
    return absl::c_linear_search(map->locals, id);
  };
  const auto is_local = [&](DataId id) {
    return graph.data(id).storage == Storage::kLocal;
  };
  if (!absl::c_all_of(outer.locals, is_inner) ||
      !absl::c_all_of(map->locals, is_local)) {
    return refuse(Reason::kShape, "the inner iterations share its locals");
  }
  if (!absl::c_all_of(Roots(inner), [&](ExprId bound) {
        return IsKnownAhead(graph, bound, outer.ranges);
      })) {
    return refuse(Reason::kBoundsChange,
                  "the inner ranges depend on an array or an outer iterator");
  }
  map->ranges.insert(map->ranges.begin(), outer.ranges.begin(),
                     outer.ranges.end());
  if (!outer.labels.empty()) map->labels = outer.labels;
  NestPlan plan{{subject, refuse.locations, {.operations = kOperationsOfTrip}},
                {{*std::move(map), node.location}}};
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

void CollapseMaps(Graph& graph, PassContext& context) {
  LoopParallelizer parallelizer(graph, context);
  RebuildMaps(graph, context, [&](const Node& node) {
    return PlanCollapse(graph, node, parallelizer);
  });
}

Work WorkOfMapCollapsing(const Census& c, const PassSettings&) {
  return c.scope <= 1 ? InPlace(Work{c.nodes}, 0, c) : WorkOfRebuilding(c, 1);
}

}  // namespace

Pass MapCollapsing() {
  return MakePass("map-collapsing", PassKind::kIntrastate,
                  "joins a map with the only map or loop in it", CollapseMaps,
                  WorkOfMapCollapsing);
}

}  // namespace mechfuse
