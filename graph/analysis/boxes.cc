#include "mechfuse/graph/analysis/boxes.h"

#include <algorithm>

#include "absl/algorithm/container.h"

namespace mechfuse {
namespace {

// The least and the greatest that `index` minus `origin` may be.
std::optional<int64_t> Reach(const Graph& graph, const Access& access,
                             size_t dimension, const Affine& origin, Side side,
                             absl::Span<const Range> around) {
  const Affine index =
      Affine::Of(graph.exprs(), access.memlet.indices[dimension]);
  std::optional<int64_t> tightest;
  for (const Affine& bound : Bounds(graph, index, side, access.scope, around)) {
    const std::optional<Affine> offset = bound.Plus(origin, -1);
    if (!offset || !offset->is_constant()) continue;
    if (!tightest || (offset->constant < *tightest) == (side == Side::kUpper)) {
      tightest = offset->constant;
    }
  }
  return tightest;
}

std::optional<Stretch> StretchNear(const Graph& graph,
                                   absl::Span<const Access> accesses,
                                   size_t dimension, const Affine& origin,
                                   absl::Span<const Range> around) {
  int64_t least = INT64_MAX;
  int64_t most = INT64_MIN;
  for (const Access& access : accesses) {
    const auto low =
        Reach(graph, access, dimension, origin, Side::kLower, around);
    const auto high =
        Reach(graph, access, dimension, origin, Side::kUpper, around);
    if (!low || !high) return std::nullopt;
    least = std::min(least, *low);
    most = std::max(most, *high);
  }
  const std::optional<Affine> first = origin.Plus({least});
  if (!first) return std::nullopt;
  return Stretch{*first, std::max<int64_t>(most - least + 1, 1)};
}

}  // namespace

AccessBox BoxOf(const Graph& graph, absl::Span<const Access> accesses,
                absl::Span<const Range> around,
                const absl::flat_hash_set<DataId>& changing) {
  constexpr size_t kMaxOrigins = 8;
  const Access& model = accesses.front();
  const auto changes = [&](const Affine::Summand& summand) {
    return ReadsAny(graph, summand.atom, changing);
  };
  AccessBox box;
  for (const ExprId index : model.memlet.indices) {
    std::vector<Affine> origins =
        Bounds(graph, Affine::Of(graph.exprs(), index), Side::kLower,
               model.scope, around);
    origins.resize(std::min(origins.size(), kMaxOrigins));
    std::optional<Stretch> shortest;
    for (const Affine& origin : origins) {
      if (absl::c_any_of(origin.summands, changes)) continue;
      const std::optional<Stretch> stretch =
          StretchNear(graph, accesses, box.size(), origin, around);
      if (stretch && (!shortest || stretch->length < shortest->length)) {
        shortest = stretch;
      }
    }
    box.push_back(std::move(shortest));
  }
  return box;
}

}  // namespace mechfuse
