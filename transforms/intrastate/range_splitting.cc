#include "mechfuse/transforms/intrastate/range_splitting.h"

#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/intrastate/map_groups.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int64_t kWidestRim = 16;
// In operations and bytes. A core that kept growing would be copied ever anew.
constexpr double kLargestCopiedBody = 400;
// A core of constant size must be this many times as wide as its rims.
constexpr int64_t kCoreToRim = 4;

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

Decision<SplitPlan> Plan(Graph& graph, const Block& block,
                         const Dataflow& dataflow, size_t first, size_t second,
                         const Box& core, PassContext& context) {
  const Node& a = block[first];
  const Node& b = block[second];
  const std::string over = absl::StrCat(" over ", ToString(graph, core));
  const auto refuse = [&](Reason reason, absl::string_view why) {
    return Refusal{reason,
                   absl::StrCat("even", over, ", ", why),
                   {a.location, b.location}};
  };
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
  const absl::flat_hash_set<DataId> written = WrittenData(cores);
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
      return refuse(Reason::kShape, "a body is too large to copy into a rim");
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

}  // namespace

bool SplitRanges(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    std::vector<Box> rims;
    while (HasMixedRanges(block) && SplitOne(graph, block, rims, context)) {
      changed = true;
    }
  });
  return changed;
}

}  // namespace mechfuse
