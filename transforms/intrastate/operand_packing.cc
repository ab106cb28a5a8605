// Operand packing: an array that a nest reads many times over, with its lanes
// far apart, is first copied with the lanes' axis last. Exact.
//
//   map i { map j { s += x[j, 0] - x[i, 0] } }
//     =>  map d, j { p[d, j] = x[j, d] }
//         map i { map j { s += p[0, j] - x[i, 0] } }
#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/lane_cost.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

ExprList WithAxisLast(ExprList list, size_t axis) {
  const auto moved = list.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(moved, moved + 1, list.end());
  return list;
}

// Returns the map that fills `packed`. Its stated schedule keeps other passes
// from removing the copy again.
Map CopyTo(Graph& graph, DataId packed, DataId source, size_t axis,
           Target target) {
  Map copy = MapOverElements(graph, ExprList(graph.data(source).shape));
  const ExprList point = IteratorsOf(graph, copy.ranges);
  copy.body = {StoreNode(
      {{packed, WithAxisLast(point, axis)}, graph.Load({source, point})})};
  const auto lanes = copy.ranges.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(lanes, lanes + 1, copy.ranges.end());
  copy.ranges.back().schedule =
      target == Target::kCpu ? RangeSchedule::kLanes : RangeSchedule::kGrid;
  return copy;
}

std::optional<Decision<NestPlan>> PlanPacking(Graph& graph, const Node& node,
                                              Target target) {
  const Map& map = *node.As<Map>();
  if ((map.ranges.size() < 2 && !HoldsRange(map.body)) || HoldsCall(map.body)) {
    return std::nullopt;
  }
  NestPlan plan;
  std::vector<std::string> names;
  absl::flat_hash_map<std::pair<DataId, size_t>, DataId> copies;
  absl::flat_hash_map<Memlet, Memlet> moved;
  for (const auto& [element, axis] : CostPerPoint(graph, map, target).to_pack) {
    const auto [packed, is_new] = copies.try_emplace({element.data, axis});
    if (is_new) {
      const Data data = graph.data(element.data);
      packed->second =
          graph.AddData({data.name + ".packed", data.type, Storage::kTransient,
                         WithAxisLast(data.shape, axis)});
      plan.nodes.push_back(
          {CopyTo(graph, packed->second, element.data, axis, target),
           node.location});
      names.push_back(data.name);
    }
    moved.try_emplace(
        element, Memlet{packed->second, WithAxisLast(element.indices, axis)});
  }
  if (moved.empty()) return std::nullopt;
  Redirect(graph, absl::MakeSpan(plan.nodes.emplace_back(node).As<Map>()->body),
           [&](const Memlet& memlet) {
             const auto found = moved.find(memlet);
             return found == moved.end() ? std::nullopt
                                         : std::optional(found->second);
           });
  const auto count = static_cast<double>(names.size());
  plan.proposal = {
      absl::StrCat("pack '", names[0], "'", count > 1 ? " and more" : "",
                   " for the lanes of ", Describe(graph, node)),
      {node.location},
      {.bytes = count * kTypicalSteps * kBytesWastedByAStride},
      {.bytes = count * (kBytesWastedByAStride + 2 * sizeof(double)),
       .launches = count}};
  if (DescribeAnyRace(graph, plan.nodes)) return std::nullopt;
  return plan;
}

void PackOperands(Graph& graph, PassContext& context) {
  RebuildMaps(graph, context, [&](const Node& node) {
    return PlanPacking(graph, node, context.settings().target);
  });
}

Work WorkOfOperandPacking(const Census& c, const PassSettings&) {
  if (c.scope <= 1 || c.rank == 0) return InPlace(Walks(3, c), 0, c);
  // Each load may get a copy ahead of its nest.
  const Amount copies = c.accesses;
  Census after = WithScalars(c, copies);
  after.nodes += 2 * copies;
  after.names += 2 * copies * c.rank;
  after.terms += copies * c.rank * (4 + c.index_terms);
  after.pooled += c.terms;
  after.scope = std::max(c.scope, c.rank);
  return Temporary(Proofs(c.indices * c.scope, c)) + WorkOfRebuilding(after, 1);
}

}  // namespace

Pass OperandPacking() {
  return MakePass("operand-packing", PassKind::kIntrastate,
                  "copies a much-read array into the order of the lanes",
                  PackOperands, WorkOfOperandPacking);
}

}  // namespace mechfuse
