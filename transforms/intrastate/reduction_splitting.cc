// Reduction splitting, for a CPU: a map whose first range shares a sum runs on
// one thread. This gives each block of that range a partial result, so that
// threads can take the blocks. Those do not depend on the number of threads,
// and so neither do the bits.
//
//   map i, j { y[j] += a[i, j] }
//     =>  map b threads { map j { p[b, j] = -0 }
//                         map i in block b, j { p[b, j] += a[i, j] } }
//         map b sequential, j { y[j] += p[b, j] }
//
// Exact, save for the order of the shared sums.
#include <functional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/blocks.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// In a block: of a first range that has more work inside, and of a lone one.
constexpr int64_t kRowsInABlock = 64;
constexpr int64_t kPointsInABlock = 16384;

// A reduction to the elements at the iterators of `ranges`.
struct SharedResult {
  Access access;
  std::vector<Range> ranges;
};

bool HasKnownBounds(const Graph& graph, const Range& range) {
  return IsKnownAtCall(graph, range.begin) && IsKnownAtCall(graph, range.end);
}

// Its partial results then take no more memory than a block has points.
std::optional<SharedResult> AsSharedResult(const Graph& graph, const Map& rows,
                                           const Footprint::Entry& entry) {
  SharedResult result{entry.accesses.front()};
  const Access& access = result.access;
  for (const ExprId index : access.memlet.indices) {
    const Expr& expr = graph.exprs()[index];
    const Range* range = expr.op == Op::kSymbol
                             ? FindRange(access.scope, expr.symbol())
                             : nullptr;
    if (range == nullptr || !HasKnownBounds(graph, *range) ||
        FindRange(result.ranges, range->iterator) != nullptr) {
      return std::nullopt;
    }
    result.ranges.push_back({range->iterator, range->begin, range->end});
  }
  const auto is_alike = [&](const Access& other) {
    return other.kind == AccessKind::kAccumulate &&
           other.reduction == access.reduction &&
           other.memlet == access.memlet &&
           (result.ranges.empty() || other.scope == access.scope);
  };
  Scope scope(rows.ranges.begin(), rows.ranges.end());
  absl::c_copy(result.ranges, std::back_inserter(scope));
  const bool always_runs =
      !access.conditional && access.scope.size() == result.ranges.size();
  if (!absl::c_all_of(entry.accesses, is_alike) ||
      !(always_runs || IsProvablyInBounds(graph, access.memlet, scope))) {
    return std::nullopt;
  }
  return result;
}

// Partial results are allocated at the call. One of these two must hold, or
// they could exceed the memory for a map that a branch would have skipped.
bool IsSureToRun(const Graph& graph, const Node& node) {
  return absl::c_any_of(graph.body(), [&](const Node& outer) {
    const auto* state = outer.As<State>();
    return state != nullptr && !state->body.empty() &&
           !std::less<>()(&node, &state->body.front()) &&
           !std::less<>()(&state->body.back(), &node);
  });
}

bool WalksThroughAnArray(const Graph& graph, const Map& rows) {
  const Range& range = rows.ranges.front();
  return absl::c_any_of(
      CollectAccesses(graph, rows.body), [&](const Access& access) {
        const std::optional<size_t> axis =
            SteppedDimension(graph, access.memlet, range);
        return axis &&
               IsProvablyBelow(graph, access.memlet.indices[*axis],
                               graph.data(access.memlet.data).shape[*axis],
                               rows.ranges);
      });
}

ExprId TripsOf(Graph& graph, const Range& range) {
  ExprPool& exprs = graph.exprs();
  return exprs.Make(Op::kMax,
                    {Difference(graph, range.end, range.begin), exprs.Int(0)});
}

// `blocked` holds the map over one block. Returns the map that combines the
// partial results.
Node AddPartials(Graph& graph, Map& blocked, const SharedResult& result) {
  ExprPool& exprs = graph.exprs();
  const auto& [access, ranges] = result;
  const Range& blocks = blocked.ranges.front();
  const Data data = graph.data(access.memlet.data);
  Data partials{data.name + ".parts",
                ComputeType(data.type),
                Storage::kTransient,
                {TripsOf(graph, blocks)}};
  Memlet partial{.indices = {exprs.Symbol(blocks.iterator)}};
  for (const Range& range : ranges) {
    partials.shape.push_back(TripsOf(graph, range));
    partial.indices.push_back(
        Difference(graph, exprs.Symbol(range.iterator), range.begin));
  }
  const DataType type = partials.type;
  partial.data = graph.AddData(std::move(partials));
  // Vectors can keep a scalar's partial results in their lanes.
  const Memlet running =
      ranges.empty()
          ? Memlet{AddScalar(graph, data.name + ".part", type, &blocked)}
          : partial;
  ForEachStore(blocked.body, [&](Store& store) {
    if (store.target == result.access.memlet) store.target = running;
  });
  Node start =
      StoreNode({running, exprs.Constant(IdentityOf(access.reduction, type))});
  if (ranges.empty()) {
    blocked.body.push_back(StoreNode({partial, graph.Load(running)}));
  } else {
    start = {Map{ranges, {}, {start}}, access.location};
  }
  blocked.body.insert(blocked.body.begin(), std::move(start));

  Map combine{ranges,
              {},
              {StoreNode({access.memlet, graph.Load(partial), true,
                          access.location, access.reduction})}};
  combine.ranges.insert(combine.ranges.begin(), blocks)->schedule =
      RangeSchedule::kSequential;
  return {std::move(combine), access.location};
}

std::optional<Decision<NestPlan>> PlanSplitting(Graph& graph,
                                                const Node& node) {
  const Map& map = *node.As<Map>();
  const Range& first = map.ranges.front();
  if (first.schedule == RangeSchedule::kSequential ||
      !HoldsReduction(map.body) || !HasKnownBounds(graph, first) ||
      HoldsCall(map.body)) {
    return std::nullopt;
  }
  const Map rows = map.ranges.size() > 1 ? Nested(node, 1) : map;
  const int64_t size = HoldsRange(rows.body) ? kRowsInABlock : kPointsInABlock;
  const DataSet contended = ContendedData(graph, rows);
  if (contended.empty() ||
      Distance(graph, first.begin, first.end).value_or(2 * size) <= size) {
    return std::nullopt;
  }
  if (!IsSureToRun(graph, node) && !WalksThroughAnArray(graph, rows)) {
    return std::nullopt;
  }
  const Footprint footprint(graph, rows.body);
  std::vector<SharedResult> results;
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (!contended.contains(entry.data)) continue;
    std::optional<SharedResult> result = AsSharedResult(graph, rows, entry);
    if (!result) return std::nullopt;
    results.push_back(*std::move(result));
  }

  const Refuser refuse{"cannot split the sums of " + Describe(graph, node),
                       {node.location}};
  Map blocked{.ranges = {first}, .labels = map.labels};
  Map block{map.ranges, map.locals, map.body};
  block.ranges.front() = CutIntoBlocks(graph, node, blocked, 0, size);
  for (size_t i = 0; i < block.ranges.size(); ++i) {
    const RangeSchedule stated = map.ranges[i].schedule;
    block.ranges[i].schedule =
        stated == RangeSchedule::kThreads || stated == RangeSchedule::kGrid
            ? RangeSchedule::kSequential
            : stated;
  }
  blocked.ranges.front().schedule = RangeSchedule::kThreads;
  blocked.body = {{std::move(block), node.location}};
  const Cost cost = CostOf(graph, {&node, 1});
  NestPlan plan{{absl::StrCat("give each ", size, " of '",
                              graph.symbol(first.iterator).name, "' in ",
                              Describe(graph, node), " its own partial sums"),
                 {node.location},
                 cost,
                 {cost.bytes / 2, cost.operations / 2, cost.live_values, 2}}};
  for (const SharedResult& result : results) {
    plan.nodes.push_back(AddPartials(graph, blocked, result));
  }
  plan.nodes.insert(plan.nodes.begin(), {std::move(blocked), node.location});
  if (const auto race = DescribeAnyRace(graph, plan.nodes)) {
    return refuse(Reason::kRace, *race);
  }
  return plan;
}

void SplitReductions(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCpu) return;
  RebuildMaps(graph, context,
              [&](const Node& node) { return PlanSplitting(graph, node); });
}

Work WorkOfReductionSplitting(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCpu) return InPlace({}, 0, c);
  // Each store gets an array, and maps that start and combine its elements.
  Census after = WithPartials(WithBlocks(c));
  after.rank += 1;
  after.nodes += 3 * c.stores;
  after.terms += c.stores * (8 + 4 * after.rank * after.index_terms);
  return WorkOfRebuilding(after, 1);
}

}  // namespace

Pass ReductionSplitting() {
  return MakePass("reduction-splitting", PassKind::kIntrastate,
                  "gives threads partial sums of fixed blocks", SplitReductions,
                  WorkOfReductionSplitting);
}

}  // namespace mechfuse
