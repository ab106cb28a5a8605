#include "mechfuse/codegen/cuda/kernel_plan.h"

#include <algorithm>
#include <bit>

#include "absl/algorithm/container.h"
#include "mechfuse/codegen/common/reduced_scalars.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/dependence.h"

namespace mechfuse {
namespace {

constexpr int kWarpLanes = 32;
// For ranges that come from arrays, as a sparse matrix's rows do. Those are
// mostly short.
constexpr int kLanesForRaggedRanges = 8;

int LanesFor(const Graph& graph, const Range& range) {
  const ExprPool& exprs = graph.exprs();
  const std::optional<Affine> trips =
      Affine::Of(exprs, range.end).Plus(Affine::Of(exprs, range.begin), -1);
  if (trips && trips->is_constant()) {
    return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(
        std::clamp<int64_t>(trips->constant, 2, kWarpLanes))));
  }
  const bool is_ragged = LoadsElement(graph, range.end);
  return is_ragged ? kLanesForRaggedRanges : kWarpLanes;
}

// Adds the outer local arrays that `map` writes to `shared`, if lanes can run
// it.
bool CanRunOnLanes(const Graph& graph, const Map& map,
                   absl::flat_hash_set<DataId>& shared) {
  absl::flat_hash_set<DataId> written = WrittenData(map.body);
  for (const DataId local : map.locals) {
    if (!LiteralSize(graph, local)) return false;
    written.erase(local);
  }
  for (const ReducedScalar& scalar : ReducedScalars(graph, map)) {
    written.erase(scalar.data);
  }
  const absl::flat_hash_set<DataId> contended = ContendedData(graph, map);
  return absl::c_all_of(written, [&](DataId id) {
    if (graph.data(id).storage != Storage::kLocal) return true;
    shared.insert(id);
    return !graph.data(id).shape.empty() && !contended.contains(id);
  });
}

}  // namespace

KernelPlan PlanKernel(const Graph& graph, const Map& map) {
  KernelPlan plan;
  for (size_t i = 0; i < map.ranges.size(); ++i) {
    if (map.ranges[i].schedule == RangeSchedule::kSequential) continue;
    plan.grid_ranges.push_back(i);
  }
  bool has_teams = true;
  absl::flat_hash_set<DataId> shared;
  plan.workspace = map.locals;
  ForEachNode(map.body, [&](const Node& node) {
    const auto* inner = node.As<Map>();
    if (inner == nullptr) return;
    absl::c_copy(inner->locals, std::back_inserter(plan.workspace));
    if (inner->ranges.back().schedule != RangeSchedule::kLanes) return;
    has_teams = has_teams && CanRunOnLanes(graph, *inner, shared);
    plan.on_lanes.insert(inner);
    plan.team = std::max(plan.team, LanesFor(graph, inner->ranges.back()));
  });
  if (!has_teams) {
    plan.team = 1;
    plan.on_lanes.clear();
    shared.clear();
  }
  std::erase_if(plan.workspace, [&](DataId local) {
    return LiteralSize(graph, local) && !shared.contains(local);
  });
  return plan;
}

}  // namespace mechfuse
