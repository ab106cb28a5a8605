#include "mechfuse/transforms/analysis/lane_cost.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/cost_model.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The trips of a range whose bounds are symbols, or come from arrays.
constexpr double kTripsOfARow = 256;
constexpr double kTripsOfARaggedRow = 16;
// Three long ranges are too much work for most programs, so a third is likely
// to be short.
constexpr double kTripsOfAThirdRange = 32;
// A packed copy must be read more often than this.
constexpr double kReusesOfACopy = 16;
// It may take in an axis this short that the nest does not run through.
constexpr int64_t kShortAxis = 16;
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
  return LoadsElement(graph, range.end);
}

class LaneCoster {
 public:
  LaneCoster(const Graph& graph, const Map& map, Target target)
      : graph_(graph),
        is_cpu_(target == Target::kCpu),
        machine_(is_cpu_ ? kVectorUnit : kWarpOfGpu),
        written_(ChangingData(map)),
        scope_(map.ranges.begin(), map.ranges.end()) {
    bool has_inner_lanes = false;
    ForEachNode(map.body, [&](const Node& node) {
      const auto* inner = node.As<Map>();
      has_inner_lanes |= inner != nullptr && (is_cpu_ || HasLanes(*inner));
    });
    if (has_inner_lanes || (is_cpu_ && !HasLanes(map))) {
      result_.operations = Of(map.body);
    } else {
      varying_ = {map.ranges.back()};
      result_.operations = Of(map.body) / machine_.lanes;
    }
  }

  LaneCost Result() && { return std::move(result_); }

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
      double points = LikelyTrips(graph_, range);
      if (scope_.size() >= 2 && points == kTripsOfARow &&
          !Distance(graph_, range.begin, range.end)) {
        points = kTripsOfAThirdRange;
      }
      scope_.push_back(range);
      if (&range == &ranges.back() && node.As<Map>() &&
          HasLanes(*node.As<Map>())) {
        joining = trips * machine_.joining;
        // A CPU mispredicts where a ragged row's full vectors end.
        if (is_cpu_ && IsRagged(graph_, range)) joining *= 2;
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
    scope_.resize(scope_.size() - ranges.size());
    return joining + trips * cost;
  }

  double OfOwnWork(const Node& node) {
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

  double OfAccess(const Memlet& memlet) {
    if (memlet.indices.empty()) return 0;
    const auto moves = [&](const Range& range) {
      return MovesWith(graph_, memlet, range);
    };
    const auto moving = absl::c_count_if(varying_, moves);
    if (moving == 0) return 1;
    const bool follows_lanes = moving == 1 && moves(varying_.front());
    if (follows_lanes && IsContiguous(graph_, memlet, varying_.front())) {
      return 1;
    }
    if (!written_.contains(memlet.data)) {
      // It is loaded once, ahead of the loop.
      if (!moves(scope_.back())) return 1;
      const std::optional<size_t> axis =
          SteppedDimension(graph_, memlet, varying_.front());
      if (follows_lanes && axis && IsWorthPacking(memlet)) {
        result_.to_pack.push_back({memlet, *axis});
        return 1;
      }
    }
    return machine_.lanes * machine_.scattered;
  }

  // Whether the nest reads about all of the array, and many times over.
  bool IsWorthPacking(const Memlet& memlet) const {
    const ExprPool& exprs = graph_.exprs();
    const auto is_read_whole = [&](ExprId index, ExprId extent) {
      if (const auto size = exprs.AsConstant(extent)) {
        if (size->integer() <= kShortAxis) return true;
      }
      const Range* range = exprs[index].op == Op::kSymbol
                               ? FindRange(scope_, exprs[index].symbol())
                               : nullptr;
      return range != nullptr && range->end == extent &&
             exprs.AsConstant(range->begin) == Value::Int(0);
    };
    const auto reuses = [&](const Range& range) {
      return !MovesWith(graph_, memlet, range) &&
             LikelyTrips(graph_, range) > kReusesOfACopy;
    };
    return absl::c_equal(memlet.indices, graph_.data(memlet.data).shape,
                         is_read_whole) &&
           absl::c_any_of(scope_, reuses) &&
           IsProvablyInBounds(graph_, memlet, scope_);
  }

  const Graph& graph_;
  const bool is_cpu_;
  const LaneMachine machine_;
  const DataSet written_;
  Scope scope_;
  LaneCost result_;
  Scope varying_;  // The range on lanes, and loops that they start apart.
};

}  // namespace

LaneCost CostPerPoint(const Graph& graph, const Map& map, Target target) {
  return LaneCoster(graph, map, target).Result();
}

double LikelyTrips(const Graph& graph, const Range& range) {
  if (const auto trips = Distance(graph, range.begin, range.end)) {
    return static_cast<double>(std::max<int64_t>(*trips, 0));
  }
  return IsRagged(graph, range) ? kTripsOfARaggedRow : kTripsOfARow;
}

}  // namespace mechfuse
