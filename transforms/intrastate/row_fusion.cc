// Row fusion: a map that works through a row at each point takes in a wider map
// over the same rows, which then finds the row in the cache.
//
//   map i { map j { s[i] += x[i, j] } }; map i, j { y[i, j] = x[i, j]/s[i] }
//     =>  map i { map j { s[i] += x[i, j] }; map j { y[i, j] = x[i, j]/s[i] } }
//
// As exact as map fusion.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/map_groups.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

bool IsLong(const Graph& graph, const Range& range) {
  constexpr int64_t kShortestRow = 16;
  return Distance(graph, range.begin, range.end).value_or(kShortestRow) >=
         kShortestRow;
}

// The ranges of `wide`, with those first that `narrow` has too. Only a CPU
// gains by another order: a GPU would lose its threads along the others.
std::vector<Range> RowsFirst(const Map& narrow, const Map& wide,
                             Target target) {
  std::vector<Range> ranges = wide.ranges;
  if (target == Target::kCpu &&
      absl::c_all_of(narrow.ranges,
                     [&](const Range& range) {
                       return absl::c_linear_search(wide.ranges, range);
                     }) &&
      narrow.ranges.size() > 1) {
    std::erase_if(ranges, [&](const Range& range) {
      return absl::c_linear_search(narrow.ranges, range);
    });
    ranges.insert(ranges.begin(), narrow.ranges.begin(), narrow.ranges.end());
  }
  return ranges;
}

// If `narrow` has no long range at each point, the lanes belong on its own
// ranges. Then the wide map may bring in only short ones.
bool RowsGoTogether(const Graph& graph, const Map& narrow,
                    absl::Span<const Range> wide) {
  const auto is_long = [&](const Range& range) { return IsLong(graph, range); };
  return absl::c_any_of(narrow.body,
                        [&](const Node& node) {
                          return absl::c_any_of(RangesOf(node), is_long);
                        }) ||
         absl::c_none_of(wide.subspan(narrow.ranges.size()), is_long);
}

struct RowPlan {
  Proposal proposal;
  Block pair;  // The two maps in their order, the wider one nested.
};

std::optional<Decision<RowPlan>> PlanRows(Graph& graph, const Block& block,
                                          const Dataflow& dataflow,
                                          size_t first, size_t second,
                                          PassContext& context) {
  RowPlan plan{.pair = {block[first], block[second]}};
  const bool first_is_wider =
      RangesOf(block[first]).size() > RangesOf(block[second]).size();
  Node& wide = plan.pair[first_is_wider ? 0 : 1];
  const Map& rows = *plan.pair[first_is_wider ? 1 : 0].As<Map>();
  if (IsPinned(plan.pair)) return std::nullopt;
  wide.As<Map>()->ranges =
      RowsFirst(rows, *wide.As<Map>(), context.settings().target);
  wide.kind = Nested(wide, rows.ranges.size());
  MapGroups groups(graph, plan.pair, context);
  if (groups.RangeClass(0) != groups.RangeClass(1)) return std::nullopt;
  Decision<FusionPlan> fusion = groups.Plan(0, 1);
  if (const auto* refusal = std::get_if<Refusal>(&fusion)) return *refusal;
  plan.proposal = std::get<FusionPlan>(std::move(fusion)).proposal;
  const Refuser refuse{"cannot " + plan.proposal.description + " row by row",
                       plan.proposal.locations};
  plan.proposal.description += " row by row";
  if (HoldsCall({&block[first], second - first + 1})) {
    return refuse(Reason::kOpaqueCall, "a call stands between them");
  }
  if (dataflow.NodeBetween(first, second)) {
    return refuse(Reason::kNodeBetween, "other work must run between them");
  }
  const DataSet written = WrittenData(plan.pair);
  for (const ExprId bound : Roots(block[first_is_wider ? first : second])) {
    if (ReadsAny(graph, bound, written)) {
      return refuse(Reason::kBoundsChange, "a map writes what a range reads");
    }
  }
  plan.pair = std::move(groups).Fused(0, 1);
  if (const auto race = DescribeAnyRace(graph, plan.pair)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

bool FuseOneRowPair(Graph& graph, Block& block, PassContext& context) {
  Dataflow dataflow(graph, block);
  absl::flat_hash_set<std::pair<size_t, size_t>> tried;
  for (const DataflowEdge& edge : dataflow.edges()) {
    const Map* narrow = block[edge.from].As<Map>();
    const Map* wide = block[edge.to].As<Map>();
    if (narrow == nullptr || wide == nullptr) continue;
    if (narrow->ranges.size() > wide->ranges.size()) std::swap(narrow, wide);
    if (edge.kind != EdgeKind::kMemlet ||
        narrow->ranges.size() == wide->ranges.size() || HoldsMap(wide->body) ||
        !RowsGoTogether(graph, *narrow,
                        RowsFirst(*narrow, *wide, context.settings().target)) ||
        !tried.emplace(edge.from, edge.to).second) {
      continue;
    }
    const size_t first = edge.from;
    const size_t second = edge.to;
    auto decision = PlanRows(graph, block, dataflow, first, second, context);
    if (!decision || !context.Accepts(*decision)) continue;
    ReplacePair(block, dataflow, first, second,
                std::get<RowPlan>(*std::move(decision)).pair);
    return true;
  }
  return false;
}

void FuseRows(Graph& graph, PassContext& context) {
  ForEachState(graph, [&](Block& block) {
    while (HasSeveralMaps(block) && HasMixedRanges(block) &&
           FuseOneRowPair(graph, block, context)) {
    }
  });
}

// After each fusion the search starts anew.
Work WorkOfRowFusion(const Census& c, const PassSettings&) {
  if (c.wide_maps == 0 || c.maps < 2) {
    return InPlace(Walks(1, c) + WorkOfDataflow(c), 0, c);
  }
  Census nested = c;
  nested.nodes += c.wide_maps;
  nested.depth += 1;
  const Amount rounds = c.wide_maps + 1;
  const Amount plans =
      rounds * NeighbouringPairs(c, c.maps.value() - 1, c.wide_maps);
  return Each(rounds, WorkOfDataflow(c) + Walks(1, c)) +
         Each(plans, WorkOfMapGroups(c) + WorkOfFusionPlan(c)) +
         WorkOfRebuilding(nested, plans) + InPlace({}, plans, c);
}

}  // namespace

Pass RowFusion() {
  return MakePass("row-fusion", PassKind::kIntrastate,
                  "fuses maps that pass rows to each other", FuseRows,
                  WorkOfRowFusion);
}

}  // namespace mechfuse
