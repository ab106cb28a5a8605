// Range splitting: two maps whose ranges differ by small constants fuse over
// the points that they share, the core. The other points, the rims, stay maps
// of their own.
//
//   map i in 0:n { A }; map i in 1:n { B }
//     =>  map i in 0:min(1, n) { A }; map i in 1:n { A; B }
//
// Dimensions are paired by the iterators' names. As exact as map fusion.
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/map_groups.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The pass looks only for thin rims: at most this many points in a dimension,
// around a core that, if its size is constant, is this many times as wide.
constexpr int64_t kWidestRim = 16;
constexpr int64_t kCoreToRim = 4;
// In operations and bytes. Each split copies a body and enlarges the core,
// which the next would copy again, so only this keeps the graph's size in
// bounds.
constexpr double kLargestCopiedBody = 400;

using Box = std::vector<Range>;

struct SplitPlan {
  Proposal proposal;
  Box core;
  std::vector<Box> first_rims;
  std::vector<Box> second_rims;
};

// The points that both maps have, if they differ, and only by thin rims.
std::optional<Box> CoreOf(const Graph& graph, const Map& a, const Map& b) {
  if (a.ranges.size() != b.ranges.size()) return std::nullopt;
  Box core;
  bool differ = false;
  for (const Range& own : a.ranges) {
    const Range* other = FindRange(b.ranges, own.iterator);
    if (other == nullptr) return std::nullopt;
    const std::optional<int64_t> later =
        Distance(graph, own.begin, other->begin);
    const std::optional<int64_t> longer = Distance(graph, own.end, other->end);
    if (!later || !longer) return std::nullopt;
    core.push_back({own.iterator, *later > 0 ? other->begin : own.begin,
                    *longer < 0 ? other->end : own.end});
    const int64_t rims = std::abs(*later) + std::abs(*longer);
    const std::optional<int64_t> width =
        Distance(graph, core.back().begin, core.back().end);
    if (rims > kWidestRim || (width && *width < kCoreToRim * rims)) {
      return std::nullopt;
    }
    differ = differ || rims > 0;
  }
  return differ ? core : std::optional<Box>();
}

// Disjoint boxes that make up `box` together with `core`. The clamps keep that
// true when a symbolic size leaves the core empty.
std::vector<Box> RimsOf(Graph& graph, Box box, const Box& core) {
  ExprPool& exprs = graph.exprs();
  std::vector<Box> rims;
  for (Range& range : box) {
    const Range whole = range;
    const Range& inner = *FindRange(core, range.iterator);
    if (Distance(graph, whole.begin, inner.begin) != 0) {
      range.end = exprs.Make(Op::kMin, {inner.begin, whole.end});
      rims.push_back(box);
    }
    if (Distance(graph, inner.end, whole.end) != 0) {
      range.begin = exprs.Make(Op::kMax, {inner.end, inner.begin});
      range.end = whole.end;
      rims.push_back(box);
    }
    range = inner;
  }
  return rims;
}

Node Over(Node node, const Box& box) {
  node.As<Map>()->ranges = box;
  return node;
}

// Adds the rims' bounds to the pool, but changes nothing that the graph means.
Decision<SplitPlan> Plan(Graph& graph, const Block& block,
                         const Dataflow& dataflow, size_t first, size_t second,
                         const Box& core, PassContext& context) {
  const Node& a = block[first];
  const Node& b = block[second];
  const std::string over = absl::StrCat(" over ", ToString(graph, core));
  const Refuser refuse{"even" + over, {a.location, b.location}};
  if (HoldsCall({&a, second - first + 1})) {
    return refuse(Reason::kOpaqueCall, "a call stands in or between the maps");
  }
  if (HoldsSchedule({&a, 1}) || HoldsSchedule({&b, 1})) {
    return refuse(Reason::kScheduled, "the schedule of one is settled");
  }
  const Block cores = {Over(a, core), Over(b, core)};
  Decision<FusionPlan> fusion = MapGroups(graph, cores, context).Plan(0, 1);
  if (const auto* refusal = std::get_if<Refusal>(&fusion)) {
    return refuse(refusal->reason, refusal->message);
  }
  if (const auto between = dataflow.NodeBetween(first, second)) {
    return refuse(Reason::kNodeBetween,
                  DescribeApart(graph, {&a, &block[*between], &b})[1] +
                      " must run between them");
  }
  const DataSet written = WrittenData(cores);
  for (const Node* map : {&a, &b}) {
    for (const ExprId bound : Roots(*map)) {
      if (ReadsAny(graph, bound, written)) {
        return refuse(Reason::kBoundsChange, "a map writes what a range reads");
      }
    }
  }
  SplitPlan plan{std::get<FusionPlan>(std::move(fusion)).proposal, core,
                 RimsOf(graph, a.As<Map>()->ranges, core),
                 RimsOf(graph, b.As<Map>()->ranges, core)};
  for (const auto& [map, rims] :
       {std::pair(&a, &plan.first_rims), std::pair(&b, &plan.second_rims)}) {
    if (const Cost cost = CostOf(graph, {map, 1});
        !rims->empty() && cost.operations + cost.bytes > kLargestCopiedBody) {
      return refuse(Reason::kWorkLimit,
                    "copying a body into a rim would pass the limit on the "
                    "graph's growth");
    }
    for (const Box& rim : *rims) {
      if (const auto race = DescribeRace(graph, *Over(*map, rim).As<Map>(),
                                         SharedSums::kAllowed)) {
        return refuse(Reason::kRace, "in a rim, " + *race);
      }
      ++plan.proposal.after.launches;
    }
  }
  plan.proposal.description += over + ", and split off the rest";
  return plan;
}

// The first map's rims run before the core and the second's after it, so each
// of the second's points still follows all that it may depend on.
Block Apply(Graph& graph, const SplitPlan& plan, const Node& a, const Node& b) {
  Block pieces;
  for (const Box& rim : plan.first_rims) {
    pieces.push_back(Clone(graph, Over(a, rim)));
  }
  pieces.push_back(Over(a, plan.core));
  AppendMap(*pieces.back().As<Map>(), *b.As<Map>());
  for (const Box& rim : plan.second_rims) {
    pieces.push_back(Clone(graph, Over(b, rim)));
  }
  return pieces;
}

// A writer with each reader, and each reader with the next.
std::vector<std::pair<size_t, size_t>> PairsThatShareData(
    const Graph& graph, const Dataflow& dataflow) {
  std::vector<std::pair<size_t, size_t>> pairs;
  absl::flat_hash_set<std::pair<size_t, size_t>> seen;
  const auto add = [&](size_t first, size_t second) {
    if (seen.emplace(first, second).second) pairs.emplace_back(first, second);
  };
  for (const AccessNode& version : dataflow.access_nodes()) {
    if (graph.data(version.data).shape.empty()) continue;
    for (size_t i = 0; i < version.readers.size(); ++i) {
      if (version.writer) add(*version.writer, version.readers[i]);
      if (i > 0) add(version.readers[i - 1], version.readers[i]);
    }
  }
  return pairs;
}

// The rims that this run has cut off are left alone. So each split leaves one
// map fewer to look at, and the copies of a body cannot multiply.
bool SplitOne(Graph& graph, Block& block, std::vector<Box>& rims,
              PassContext& context) {
  const auto is_whole = [&](const Map* map) {
    return map != nullptr && !absl::c_linear_search(rims, map->ranges);
  };
  Dataflow dataflow(graph, block);
  for (const auto& [first, second] : PairsThatShareData(graph, dataflow)) {
    const Map* a = block[first].As<Map>();
    const Map* b = block[second].As<Map>();
    const std::optional<Box> core =
        is_whole(a) && is_whole(b) ? CoreOf(graph, *a, *b) : std::nullopt;
    if (!core) continue;
    const Decision<SplitPlan> decision =
        Plan(graph, block, dataflow, first, second, *core, context);
    if (!context.Accepts(decision)) continue;
    const SplitPlan& plan = std::get<SplitPlan>(decision);
    absl::c_copy(plan.first_rims, std::back_inserter(rims));
    absl::c_copy(plan.second_rims, std::back_inserter(rims));
    ReplacePair(block, dataflow, first, second,
                Apply(graph, plan, block[first], block[second]));
    return true;
  }
  return false;
}

void SplitRanges(Graph& graph, PassContext& context) {
  ForEachState(graph, [&](Block& block) {
    std::vector<Box> rims;
    while (HasMixedRanges(block) && SplitOne(graph, block, rims, context)) {
    }
  });
}

// Each split joins two uneven maps and copies them for up to two rims in each
// dimension. Rims are not planned with, but the search starts anew among them.
Work WorkOfRangeSplitting(const Census& c, const PassSettings&) {
  const Amount splits = c.uneven_maps;
  const Amount rims = 2 * c.scope;
  Census after = Copied(c, 1 + splits * rims);
  after.terms += 4 * splits * rims;
  after.index_terms = 2 * c.index_terms + 1;
  after.text += 16;
  const Amount pairs = NeighbouringPairs(c, splits, splits);
  const Work plan = WorkOfGraph(c) + WorkOfMapGroups(c) + WorkOfFusionPlan(c) +
                    WorkOfCostModel(c) + WorkOfSearch(after) +
                    Work{after.nodes} + Proofs(16 * c.scope, c) +
                    Each(rims, WorkOfGraph(c) + WorkOfRaceTest(c));
  const Work round = WorkOfDataflow(after) + Walks(4 * rims, c) +
                     Proofs(12 * c.accesses * c.scope, c) + Each(pairs, plan);
  return WorkOfPass(Each(splits + 1, round), splits * pairs, after);
}

}  // namespace

Pass RangeSplitting() {
  return MakePass("range-splitting", PassKind::kIntrastate,
                  "fuses maps over the points that they share", SplitRanges,
                  WorkOfRangeSplitting);
}

}  // namespace mechfuse
