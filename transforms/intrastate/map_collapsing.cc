#include "mechfuse/transforms/intrastate/map_collapsing.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/intrastate/layout.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// For the cost model: what an atomic addition takes beyond a plain one.
constexpr double kBytesPerAtomic = 32;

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
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{reason,
                   absl::StrCat("cannot ", subject, ": ", why),
                   {node.location, inner_node.location}};
  };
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
  const absl::flat_hash_set<DataId> contended = ContendedData(graph, map);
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

}  // namespace

bool CollapseMaps(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCuda) return false;
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    for (Node& node : block) {
      while (HoldsOnlyAMap(node)) {
        Decision<CollapsePlan> decision = Plan(graph, node, context);
        if (!context.Accepts(decision)) break;
        node.kind = std::get<CollapsePlan>(std::move(decision)).collapsed;
        changed = true;
      }
    }
  });
  return changed;
}

}  // namespace mechfuse
