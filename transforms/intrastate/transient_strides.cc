// Transient strides: each transient gets a stride of one along the dimension
// that the maps' last iterators index most often. For CUDA, that dimension is
// padded to whole warps. Exact.
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

constexpr int kWarpSize = 32;

ExprList StridesWithUnit(Graph& graph, const ExprList& shape, size_t unit,
                         bool padded) {
  ExprPool& exprs = graph.exprs();
  ExprList strides(shape.size(), exprs.Int(1));
  Term next(exprs, shape[unit]);
  if (padded) {
    next = Call(Op::kFloorDiv, next + (kWarpSize - 1), next.Like(kWarpSize)) *
           kWarpSize;
  }
  for (size_t i = shape.size(); i-- > 0;) {
    if (i == unit) continue;
    strides[i] = next.id();
    next = next * Term(exprs, shape[i]);
  }
  return strides;
}

void ChooseTransientStrides(Graph& graph, PassContext& context) {
  std::vector<DataId> transients = graph.DataIds(Storage::kTransient);
  const DataSet pinned = DataOfCalls(graph, graph.body());
  std::erase_if(transients, [&](DataId id) {
    return graph.data(id).shape.size() < 2 || pinned.contains(id);
  });
  if (transients.empty()) return;
  absl::flat_hash_map<DataId, std::vector<int>> votes;
  for (const DataId id : transients) {
    votes[id].resize(graph.data(id).shape.size());
  }
  // A packed copy is filled along stated lanes. To turn it would have it packed
  // again, without end.
  DataSet settled;
  ForEachInnermostMap(graph, [&](Node& node) {
    const Map& map = *node.As<Map>();
    const Range& last = map.ranges.back();
    const bool is_stated = last.schedule == RangeSchedule::kLanes ||
                           last.schedule == RangeSchedule::kGrid;
    for (const Access& access : CollectAccesses(graph, map.body)) {
      const auto tally = votes.find(access.memlet.data);
      if (tally == votes.end()) continue;
      if (const auto stepped = SteppedDimension(graph, access.memlet, last)) {
        ++tally->second[*stepped];
        if (is_stated && access.writes() &&
            stepped == UnitDimension(graph, graph.data(tally->first))) {
          settled.insert(tally->first);
        }
      }
    }
  });
  const bool padded = context.settings().target == Target::kCuda;
  for (const DataId id : transients) {
    Data& data = graph.data(id);
    const std::optional<size_t> unit = UnitDimension(graph, data);
    if (!unit) continue;
    const size_t best = settled.contains(id) ? *unit : Winner(votes[id], *unit);
    if ((best == *unit && !(padded && data.strides.empty())) ||
        !context.Accepts(Proposal{
            absl::StrCat("lay out '", data.name, "' with dimension ", best,
                         " contiguous", padded ? " and padded" : ""),
            {data.location},
            {.bytes = kBytesWastedByAStride * votes[id][best]},
            {.bytes = kBytesWastedByAStride * votes[id][*unit]}})) {
      continue;
    }
    data.strides = StridesWithUnit(graph, data.shape, best, padded);
  }
}

// A padded stride is a product of the other extents, and six terms more.
Work WorkOfTransientStrides(const Census& c, const PassSettings&) {
  const Amount stride = c.rank * (c.index_terms + 1) + 6;
  const Amount added = c.rank > 1 ? c.names * c.rank * stride : 0;
  Census after = c;
  after.terms += added;
  after.pooled += added;
  return WorkOfPass(WorkOfAccesses(c) + WorkOfVoting(c), c.names, after);
}

}  // namespace

Pass TransientStrides() {
  return MakePass("transient-strides", PassKind::kIntrastate,
                  "lays transients out to suit their maps",
                  ChooseTransientStrides, WorkOfTransientStrides);
}

}  // namespace mechfuse
