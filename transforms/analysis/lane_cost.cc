#include "mechfuse/transforms/analysis/lane_cost.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/cost_model.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The trips of a range whose bounds are symbols, or come from arrays.
constexpr double kTripsOfARow = 256;
constexpr double kTripsOfARaggedRow = 16;
// Lanes whose loops differ in length wait for the longest.
constexpr double kWaitingForRaggedRows = 2;

struct LaneMachine {
  double lanes;
  double scattered;  // For each lane, of an access that is not contiguous.
  double joining;    // To start a range on lanes, and to combine their sums.
};
constexpr LaneMachine kVectorUnit = {8, 2, 48};
constexpr LaneMachine kWarpOfGpu = {32, 1, 24};

bool IsRagged(const Graph& graph, const Range& range) {
  return graph.exprs().Contains(range.end, [](const Expr& part) {
    return part.op == Op::kLoad && !part.operands.empty();
  });
}

class LaneCoster {
 public:
  LaneCoster(const Graph& graph, Target target)
      : graph_(graph),
        is_cpu_(target == Target::kCpu),
        machine_(is_cpu_ ? kVectorUnit : kWarpOfGpu) {}

  double OfPoint(const Map& map) {
    bool has_inner_lanes = false;
    ForEachNode(map.body, [&](const Node& node) {
      const auto* inner = node.As<Map>();
      has_inner_lanes |= inner != nullptr && (is_cpu_ || HasLanes(*inner));
    });
    if (has_inner_lanes || (is_cpu_ && !HasLanes(map))) return Of(map.body);
    varying_ = {map.ranges.back()};
    return Of(map.body) / machine_.lanes;
  }

 private:
  bool HasLanes(const Map& map) const {
    const RangeSchedule schedule = map.ranges.back().schedule;
    return schedule == RangeSchedule::kLanes ||
           (is_cpu_ && schedule == RangeSchedule::kByPosition &&
            !HoldsMap(map.body));
  }

  double Of(const Block& block) {
    double cost = 0;
    for (const Node& node : block) {
      if (!IsRare(node)) cost += OfOwnWork(node) + OfBodies(node);
    }
    return cost;
  }

  double OfBodies(const Node& node) {
    const Scope outer = varying_;
    double trips = node.As<While>() != nullptr ? kTripsOfARaggedRow : 1;
    double joining = 0;
    const absl::Span<const Range> ranges = RangesOf(node);
    for (const Range& range : ranges) {
      const double points = LikelyTrips(graph_, range);
      if (&range == &ranges.back() && node.As<Map>() &&
          HasLanes(*node.As<Map>())) {
        joining = trips * machine_.joining;
        trips *= std::ceil(points / machine_.lanes);
        varying_ = {range};
      } else if (Mentions(graph_, range.begin, outer) ||
                 Mentions(graph_, range.end, outer)) {
        trips *= points * kWaitingForRaggedRows;
        if (Mentions(graph_, range.begin, outer)) varying_.push_back(range);
      } else {
        trips *= points;
      }
    }
    double cost = ranges.empty() ? 0 : kOperationsOfTrip;
    for (const Block* body : Bodies(node)) cost += Of(*body);
    varying_ = outer;
    return joining + trips * cost;
  }

  double OfOwnWork(const Node& node) const {
    double cost = 0;
    for (const ExprId id : graph_.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph_.exprs()[id];
      cost +=
          expr.op == Op::kLoad ? OfAccess(MemletOf(expr)) : WeightOf(expr.op);
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) cost += OfAccess(store.target);
    }
    return cost;
  }

  double OfAccess(const Memlet& memlet) const {
    if (memlet.indices.empty()) return 0;
    const auto moves = [&](const Range& range) {
      return MovesWith(graph_, memlet, range);
    };
    const auto moving = absl::c_count_if(varying_, moves);
    const bool is_contiguous = moving == 1 && moves(varying_.front()) &&
                               IsContiguous(graph_, memlet, varying_.front());
    return moving == 0 || is_contiguous ? 1
                                        : machine_.lanes * machine_.scattered;
  }

  const Graph& graph_;
  const bool is_cpu_;
  const LaneMachine machine_;
  Scope varying_;  // The range on lanes, and loops that they start apart.
};

}  // namespace

double CostPerPoint(const Graph& graph, const Map& map, Target target) {
  return LaneCoster(graph, target).OfPoint(map);
}

double LikelyTrips(const Graph& graph, const Range& range) {
  if (const auto trips = Distance(graph, range.begin, range.end)) {
    return static_cast<double>(std::max<int64_t>(*trips, 0));
  }
  return IsRagged(graph, range) ? kTripsOfARaggedRow : kTripsOfARow;
}

}  // namespace mechfuse
