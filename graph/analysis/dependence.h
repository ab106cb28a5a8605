// Whether two accesses can meet, that is, touch the same element. The
// validator's rule for maps, the legality of fusion and the choice of atomics
// in generated code all rest on this.
#ifndef MECHFUSE_GRAPH_ANALYSIS_DEPENDENCE_H_
#define MECHFUSE_GRAPH_ANALYSIS_DEPENDENCE_H_

#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether two memlets, evaluated at the same moment, are the same element.
Answer IsSameElement(const Graph& graph, const Memlet& a, const Memlet& b);

// The iterations of one map, or of two that are to become one.
struct IterationSpace {
  absl::Span<const Range> ranges;
  // The containers that the body writes, and its locals: what is loaded from
  // them may differ from one moment to the next.
  const absl::flat_hash_set<DataId>* changing;
};

// False only if it is proved that `a` in one iteration and `b` in another never
// touch the same element. Both come from CollectAccesses on the map's body.
bool MayMeetAcrossIterations(const Graph& graph, const IterationSpace& space,
                             const Access& a, const Access& b);

// Two accesses that forbid running iterations in any order.
struct Race {
  const Access* first;
  const Access* second;
};

// Whether iterations may add to one element. If not, that counts as a race.
enum class SharedSums { kAllowed, kForbidden };

// An access of `first` and one of `second`, to the same container, that may
// meet across iterations while at least one of them writes.
std::optional<Race> FindRace(const Graph& graph, const IterationSpace& space,
                             const Footprint::Entry& first,
                             const Footprint::Entry& second, SharedSums sums);

// "one iteration may write t[i] (a.mod:3) where another would read t[i - 1]".
std::string Describe(const Graph& graph, const Race& race);

// The description of the first race among the iterations of `map`, if any.
std::optional<std::string> DescribeRace(const Graph& graph, const Map& map,
                                        SharedSums sums);

// IterationSpace::changing, for a single map.
absl::flat_hash_set<DataId> ChangingData(const Map& map);

// The containers to which several iterations of `map` may add at one element.
absl::flat_hash_set<DataId> ContendedData(const Graph& graph, const Map& map);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_DEPENDENCE_H_
