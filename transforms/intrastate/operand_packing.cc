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

std::optional<Decision<NestPlan>> PlanPacking(Graph& graph, const Node& node,
                                              Target target) {
  const Map& map = *node.As<Map>();
  if ((map.ranges.size() < 2 && !HoldsRange(map.body)) || HoldsCall(map.body)) {
    return std::nullopt;
  }
  const std::vector<PackableLoad> loads =
      CostPerPoint(graph, map, target).to_pack;
  if (loads.empty()) return std::nullopt;
  const DataId source = loads.front().element.data;
  const size_t axis = loads.front().axis;
  const Data data = graph.data(source);
  const DataId packed =
      graph.AddData({data.name + ".packed", data.type, Storage::kTransient,
                     WithAxisLast(data.shape, axis)});
  Node nest = node;
  Redirect(graph, absl::MakeSpan(nest.As<Map>()->body),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             const auto is_it = [&](const PackableLoad& load) {
               return load.axis == axis && load.element == memlet;
             };
             if (memlet.data != source || absl::c_none_of(loads, is_it)) {
               return std::nullopt;
             }
             return Memlet{packed, WithAxisLast(memlet.indices, axis)};
           });
  // The stated schedule keeps other passes from removing the copy again.
  Map copy = MapOverElements(graph, data.shape);
  const ExprList point = IteratorsOf(graph, copy.ranges);
  copy.body = {StoreNode(
      {{packed, WithAxisLast(point, axis)}, graph.Load({source, point})})};
  const auto lanes = copy.ranges.begin() + static_cast<ptrdiff_t>(axis);
  std::rotate(lanes, lanes + 1, copy.ranges.end());
  copy.ranges.back().schedule =
      target == Target::kCpu ? RangeSchedule::kLanes : RangeSchedule::kGrid;
  const auto bytes = static_cast<double>(SizeOf(data.type));
  NestPlan plan{{absl::StrCat("pack '", data.name, "' for the lanes of ",
                              Describe(graph, node)),
                 {node.location},
                 {.bytes = kTypicalSteps * kBytesWastedByAStride},
                 {.bytes = kBytesWastedByAStride + 2 * bytes, .launches = 1}},
                {{std::move(copy), node.location}, std::move(nest)}};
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
  // Each nest may get one copy ahead of it.
  Census after = WithScalars(c, c.maps);
  after.nodes += 2 * c.maps;
  after.names += 2 * c.maps * c.rank;
  after.terms += c.maps * c.rank * (4 + c.index_terms);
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
