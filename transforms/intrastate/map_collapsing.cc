// Map collapsing, for a GPU: a map that holds nothing but a map takes over its
// ranges, so that they become threads and not a loop in each thread.
//
//   map i { map j { A } }  =>  map i, j { A }
//
// Exact, save for shared sums in fast mode.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

struct CollapsePlan {
  Map collapsed;
  Proposal proposal;
};

bool HoldsOnlyAMap(const Node& node) {
  const auto* map = node.As<Map>();
  return map != nullptr && map->body.size() == 1 && map->body[0].As<Map>();
}

// Whether the host could evaluate `bound`, ahead of the map over `ranges`.
bool IsKnownAhead(const Graph& graph, ExprId bound,
                  absl::Span<const Range> ranges) {
  return !Mentions(graph, bound, ranges) &&
         !graph.exprs().Contains(bound, [](const Expr& expr) {
           return expr.op == Op::kLoad && !expr.operands.empty();
         });
}

// Neighbouring threads stride through what the inner range steps through.
Cost CostOfNest(const Graph& graph, const Node& node, const Map& inner) {
  Cost cost = CostOf(graph, {&node, 1});
  for (const Access& access : CollectAccesses(graph, inner.body)) {
    if (graph.data(access.memlet.data).storage != Storage::kLocal &&
        IsContiguous(graph, access.memlet, inner.ranges.back()) &&
        MovesWith(graph, access.memlet, node.As<Map>()->ranges.back())) {
      cost.bytes += kBytesWastedByAStride;
    }
  }
  return cost;
}

Decision<CollapsePlan> Plan(const Graph& graph, const Node& node,
                            const PassContext& context) {
  const Map& outer = *node.As<Map>();
  const Node& inner_node = outer.body[0];
  const Map& inner = *inner_node.As<Map>();
  const std::string subject =
      absl::StrCat("collapse ", Describe(graph, node), " with the map in it");
  const Refuser refuse{"cannot " + subject,
                       {node.location, inner_node.location}};
  if (HoldsCall(inner.body)) {
    return refuse(Reason::kOpaqueCall, "it holds a call");
  }
  if (!outer.locals.empty()) {
    return refuse(Reason::kShape, "the inner iterations share its locals");
  }
  if (!absl::c_all_of(Roots(inner_node), [&](ExprId bound) {
        return IsKnownAhead(graph, bound, outer.ranges);
      })) {
    return refuse(Reason::kBoundsChange,
                  "the inner ranges depend on an array or an outer iterator");
  }
  CollapsePlan plan{inner};
  Map& map = plan.collapsed;
  map.ranges.insert(map.ranges.begin(), outer.ranges.begin(),
                    outer.ranges.end());
  if (!outer.labels.empty()) map.labels = outer.labels;
  if (const auto race = DescribeRace(graph, map, SharedSums::kAllowed)) {
    return refuse(Reason::kRace, *race);
  }
  const DataSet contended = ContendedData(graph, map);
  if (!contended.empty() && !context.fast()) {
    return refuse(Reason::kSumOrder, "strict mode keeps the order of its sums");
  }
  Cost after = CostOf(graph, {&node, 1});
  after.bytes += kBytesPerAtomic *
                 static_cast<double>(std::ssize(contended) -
                                     std::ssize(ContendedData(graph, outer)));
  plan.proposal = {subject,
                   {node.location, inner_node.location},
                   CostOfNest(graph, node, inner),
                   after};
  return plan;
}

void CollapseMaps(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCuda) return;
  ForEachState(graph, [&](Block& block) {
    for (Node& node : block) {
      while (HoldsOnlyAMap(node)) {
        Decision<CollapsePlan> decision = Plan(graph, node, context);
        if (!context.Accepts(decision)) break;
        node.kind = std::get<CollapsePlan>(std::move(decision)).collapsed;
      }
    }
  });
}

// Each level of a nest is planned on a copy, and tested for races three times.
Work WorkOfMapCollapsing(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCuda) return InPlace({}, 0, c);
  const Work plan = WorkOfGraph(c) + Each(3, WorkOfRaceTest(c)) +
                    Each(2, WorkOfCostModel(c)) + WorkOfAccesses(c) +
                    Walks(3, c) + Proofs(3 * c.indices + 4 * c.ranges, c);
  return InPlace(Walks(1, c) + Each(c.depth, plan), c.maps, c);
}

}  // namespace

Pass MapCollapsing() {
  return MakePass("map-collapsing", PassKind::kIntrastate,
                  "gives a GPU's threads the ranges of nested maps",
                  CollapseMaps, WorkOfMapCollapsing);
}

}  // namespace mechfuse
