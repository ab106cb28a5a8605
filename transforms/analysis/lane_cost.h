// What a nest costs with its lanes on one range or another, for comparing two
// schedules of the same work.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The operations of one point of a state's `map`, per lane, with its loops at
// their likely lengths. The lanes are where the back end of `target` would put
// them.
double CostPerPoint(const Graph& graph, const Map& map, Target target);

// The points that `range` has, or is likely to have.
double LikelyTrips(const Graph& graph, const Range& range);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_LANE_COST_H_
