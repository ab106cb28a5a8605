#include "mechfuse/transforms/intrastate/layout.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int kWarpSize = 32;

// Visits the maps that hold no map: those that are vectorised.
void ForEachInnermostMap(Graph& graph, absl::FunctionRef<void(Node&)> visit) {
  ForEachNode(graph.body(), [&](Node& node) {
    if (!node.As<Map>()) return;
    bool innermost = true;
    ForEachNode(node.As<Map>()->body, [&](Node& inner) {
      innermost = innermost && !inner.As<Map>();
    });
    if (innermost) visit(node);
  });
}

std::optional<size_t> UnitDimension(const Graph& graph, const Data& data) {
  if (data.shape.empty()) return std::nullopt;
  if (data.strides.empty()) return data.shape.size() - 1;
  for (size_t i = data.strides.size(); i-- > 0;) {
    if (graph.exprs().AsConstant(data.strides[i]) == Value::Int(1)) return i;
  }
  return std::nullopt;
}

// The one dimension of `memlet` that moves with `range`, if by single steps.
std::optional<size_t> SteppedDimension(const Graph& graph, const Memlet& memlet,
                                       const Range& range) {
  std::optional<size_t> stepped;
  for (size_t i = 0; i < memlet.indices.size(); ++i) {
    if (!Mentions(graph, memlet.indices[i], {range})) continue;
    const Affine index = Affine::Of(graph.exprs(), memlet.indices[i]);
    if (stepped ||
        std::abs(CoefficientOf(graph.exprs(), index, range.iterator)) != 1) {
      return std::nullopt;
    }
    stepped = i;
  }
  return stepped;
}

// The first with the most votes, unless `incumbent` has as many.
size_t Winner(const std::vector<int>& votes, size_t incumbent) {
  const auto best = std::max_element(votes.begin(), votes.end());
  return *best > votes[incumbent] ? best - votes.begin() : incumbent;
}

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

}  // namespace

bool IsContiguous(const Graph& graph, const Memlet& memlet,
                  const Range& range) {
  const std::optional<size_t> unit =
      UnitDimension(graph, graph.data(memlet.data));
  return unit && SteppedDimension(graph, memlet, range) == unit;
}

bool OrderIterations(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachInnermostMap(graph, [&](Node& node) {
    std::vector<Range>& ranges = node.As<Map>()->ranges;
    if (ranges.size() < 2) return;
    std::vector<int> votes(ranges.size());
    for (const Access& access : CollectAccesses(graph, node.As<Map>()->body)) {
      const Data& data = graph.data(access.memlet.data);
      if (data.storage != Storage::kArgument || data.shape.size() < 2) continue;
      for (size_t i = 0; i < ranges.size(); ++i) {
        votes[i] += IsContiguous(graph, access.memlet, ranges[i]);
      }
    }
    const auto best = static_cast<ptrdiff_t>(Winner(votes, ranges.size() - 1));
    if (votes[best] == votes.back() ||
        !context.Accepts(Proposal{
            absl::StrCat("let '", graph.symbol(ranges[best].iterator).name,
                         "' vary fastest in ", Describe(graph, node)),
            {node.location},
            {.bytes = kBytesWastedByAStride * votes[best]},
            {.bytes = kBytesWastedByAStride * votes.back()}})) {
      return;
    }
    std::rotate(ranges.begin() + best, ranges.begin() + best + 1, ranges.end());
    changed = true;
  });
  return changed;
}

bool ChooseTransientStrides(Graph& graph, PassContext& context) {
  std::vector<DataId> transients = graph.DataIds(Storage::kTransient);
  std::erase_if(transients,
                [&](DataId id) { return graph.data(id).shape.size() < 2; });
  if (transients.empty()) return false;
  absl::flat_hash_map<DataId, std::vector<int>> votes;
  for (const DataId id : transients) {
    votes[id].resize(graph.data(id).shape.size());
  }
  ForEachInnermostMap(graph, [&](Node& node) {
    const Map& map = *node.As<Map>();
    for (const Access& access : CollectAccesses(graph, map.body)) {
      const auto tally = votes.find(access.memlet.data);
      if (tally == votes.end()) continue;
      if (const auto stepped =
              SteppedDimension(graph, access.memlet, map.ranges.back())) {
        ++tally->second[*stepped];
      }
    }
  });
  const bool padded = context.settings().target == Target::kCuda;
  bool changed = false;
  for (const DataId id : transients) {
    Data& data = graph.data(id);
    const std::optional<size_t> unit = UnitDimension(graph, data);
    if (!unit) continue;
    const size_t best = Winner(votes[id], *unit);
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
    changed = true;
  }
  return changed;
}

}  // namespace mechfuse
