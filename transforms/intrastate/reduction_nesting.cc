// Reduction nesting: the ranges along which a map reduces become an inner map,
// whose result waits in a register. The outer points then share nothing.
//
//   map i, j { y[i] += a[i, j] }
//     =>  map i { s = -0; map j { s += a[i, j] }; y[i] += s }
//
// Sums down the columns of a matrix would leave a GPU few threads. There each
// thread sums a block of rows, and adds that atomically. Exact, save for the
// order of the shared sums.
#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

constexpr int64_t kRowsForAThread = 32;

// Whether the element of `access` is the same throughout the ranges `inner`,
// and may be touched whenever those have a point.
bool CanWaitInARegister(const Graph& graph, const Access& access,
                        const Map& map, absl::Span<const Range> inner) {
  const DataSet changing = ChangingData(map);
  const auto varies = [&](ExprId index) {
    return Mentions(graph, index, inner) ||
           Mentions(graph, index, access.scope) ||
           ReadsAny(graph, index, changing);
  };
  const auto has_load = [&](ExprId index) { return HasLoad(graph, index); };
  const bool always_runs = !access.conditional && access.scope.empty();
  return absl::c_none_of(access.memlet.indices, varies) &&
         (always_runs ||
          (absl::c_none_of(access.memlet.indices, has_load) &&
           IsProvablyInBounds(graph, access.memlet, map.ranges)));
}

// The distinct reductions of `map` that its iterations share, of containers
// with which it does nothing else.
std::vector<Access> SharedReductions(const Graph& graph, const Map& map) {
  const DataSet contended = ContendedData(graph, map);
  const Footprint footprint(graph, map.body);
  std::vector<Access> shared;
  for (const Footprint::Entry& entry : footprint.entries()) {
    const auto is_like_the_first = [&](const Access& access) {
      return access.kind == AccessKind::kAccumulate &&
             access.reduction == entry.accesses[0].reduction;
    };
    if (contended.contains(entry.data) &&
        absl::c_all_of(entry.accesses, is_like_the_first)) {
      absl::c_copy(entry.accesses, std::back_inserter(shared));
    }
  }
  return shared;
}

// The ranges to reduce along: those that some element does not move with. A
// choice that has the last range, the contiguous one, is preferred.
std::vector<Range> ReducedRanges(const Graph& graph, const Map& map,
                                 absl::Span<const Access> shared) {
  std::vector<Range> chosen;
  for (const Access& access : shared) {
    std::vector<Range> still = map.ranges;
    std::erase_if(still, [&](const Range& range) {
      return MovesWith(graph, access.memlet, range);
    });
    if (!still.empty() && still.size() < map.ranges.size() &&
        CanWaitInARegister(graph, access, map, still) &&
        (chosen.empty() || (still.back() == map.ranges.back() &&
                            chosen.back() != map.ranges.back()))) {
      chosen = std::move(still);
    }
  }
  return chosen;
}

// `nest` holds one map. Returns the elements that now wait in registers.
size_t KeepInRegisters(Graph& graph, Map& nest, const Map& flat,
                       absl::Span<const Access> shared) {
  ExprPool& exprs = graph.exprs();
  const std::vector<Range> inner = nest.body[0].As<Map>()->ranges;
  ScalarsByElement partials;
  Tasklet starts;
  Tasklet ends;
  for (const Access& access : shared) {
    if (partials.contains(access.memlet) ||
        !CanWaitInARegister(graph, access, flat, inner)) {
      continue;
    }
    const Data data = graph.data(access.memlet.data);
    const DataType type = ComputeType(data.type);
    const DataId partial = AddScalar(graph, data.name + ".part", type, &nest);
    partials[access.memlet] = partial;
    starts.stores.push_back(
        {{partial}, exprs.Constant(IdentityOf(access.reduction, type))});
    ends.stores.push_back({access.memlet, graph.Load(partial), true,
                           access.location, access.reduction});
  }
  UseScalars(graph, absl::MakeSpan(nest.body), partials);
  Node end{std::move(ends)};
  const bool is_safe = absl::c_all_of(
      CollectAccesses(graph, {&end, 1}), [&](const Access& access) {
        return IsProvablyInBounds(graph, access.memlet, nest.ranges);
      });
  for (const Range& range : inner) {
    if (is_safe) break;
    end = {Branch{exprs.Make(Op::kLt, {range.begin, range.end}), {end}}};
  }
  nest.body.insert(nest.body.begin(), {std::move(starts)});
  nest.body.push_back(std::move(end));
  return partials.size();
}

std::optional<Decision<NestPlan>> PlanNesting(Graph& graph, const Node& node,
                                              Target target) {
  const Map& map = *node.As<Map>();
  if (map.ranges.size() < 2 || !HoldsReduction(map.body) ||
      IsPinned({&node, 1})) {
    return std::nullopt;
  }
  const std::vector<Access> shared = SharedReductions(graph, map);
  std::vector<Range> inner = ReducedRanges(graph, map, shared);
  if (inner.empty()) return std::nullopt;
  const bool sums_columns = inner.size() + 1 == map.ranges.size() &&
                            inner.back() != map.ranges.back();
  // A CPU streams through the rows, adding each to a result in its cache.
  if (sums_columns && target == Target::kCpu) return std::nullopt;

  const Refuser refuse{"cannot nest the reduction of " + Describe(graph, node),
                       {node.location}};
  Node sorted = node;
  Map& flat = *sorted.As<Map>();
  if (sums_columns) {
    inner.front() = CutIntoBlocks(graph, node, flat, 0, kRowsForAThread);
  }
  std::erase_if(flat.ranges, [&](const Range& range) {
    return FindRange(inner, range.iterator) != nullptr;
  });
  const size_t outer = flat.ranges.size();
  absl::c_copy(inner, std::back_inserter(flat.ranges));
  Map nest = Nested(sorted, outer);
  const auto kept =
      static_cast<double>(KeepInRegisters(graph, nest, map, shared));
  // Or its blocks would be cut into blocks in turn.
  if (sums_columns) {
    for (Range& range : nest.ranges) range.schedule = RangeSchedule::kGrid;
  }
  NestPlan plan{{absl::StrCat("reduce along ", ToString(graph, inner),
                              " in registers, in ", Describe(graph, node)),
                 {node.location},
                 {.bytes = kBytesPerAtomic * kept},
                 {.operations = kOperationsOfTrip}},
                {{std::move(nest), node.location}}};
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

// Maps of three or more ranges go first. What is left of their ranges may then
// fuse with a map of two, before that is nested in turn.
void NestReductions(Graph& graph, PassContext& context) {
  for (const bool takes_wide : {true, false}) {
    if (context.changed()) return;
    RebuildMaps(graph, context, [&](const Node& node) {
      return (RangesOf(node).size() > 2) == takes_wide
                 ? PlanNesting(graph, node, context.settings().target)
                 : std::nullopt;
    });
  }
}

Work WorkOfReductionNesting(const Census& c, const PassSettings&) {
  if (c.wide_maps == 0) return InPlace(Work{c.nodes}, 0, c);
  return Each(2 * c.stores, Work{c.node_size}) +
         WorkOfRebuilding(WithPartials(WithBlocks(c)), 1);
}

}  // namespace

Pass ReductionNesting() {
  return MakePass("reduction-nesting", PassKind::kIntrastate,
                  "keeps a shared sum in a register along its ranges",
                  NestReductions, WorkOfReductionNesting);
}

}  // namespace mechfuse
