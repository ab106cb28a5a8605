// What a nest costs with its lanes on one range or another, for comparing two
// schedules of the same work.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_

#include <vector>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A load whose lanes lie apart, along `axis` of an array that the nest reads
// many times over. It costs no more than any other once that axis is last.
struct PackableLoad {
  Memlet element;
  size_t axis;
};

struct LaneCost {
  double operations = 0;  // For each lane, with `to_pack` packed.
  std::vector<PackableLoad> to_pack;
};

// Of one point of a state's `map`, with its loops at their likely lengths. The
// lanes are where the back end of `target` would put them.
LaneCost CostPerPoint(const Graph& graph, const Map& map, Target target);

// The points that `range` has, or is likely to have.
double LikelyTrips(const Graph& graph, const Range& range);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_
