// What the passes that rebuild a nest of maps and loops share.
#ifndef MECHFUSE_TRANSFORMS_COMMON_NESTS_H_
#define MECHFUSE_TRANSFORMS_COMMON_NESTS_H_

#include <optional>
#include <string>

#include "mechfuse/graph/census.h"
#include "mechfuse/transforms/decision.h"
#include "mechfuse/transforms/pass.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {

// Whether `nodes` hold an opaque call or a stated schedule. Passes leave the
// shape of such a nest as it is.
bool IsPinned(absl::Span<const Node> nodes);
std::optional<Refusal> RefuseIfPinned(const Refuser& refuse,
                                      absl::Span<const Node> nodes);

// The first race of any map in `nodes`. A rebuilt nest must be proved anew,
// even if it does the same.
std::optional<std::string> DescribeAnyRace(const Graph& graph,
                                           absl::Span<const Node> nodes);

// Whether `nodes` hold a map or a loop, outside rare branches.
bool HoldsRange(const Block& nodes);

// Whether some store of `nodes` accumulates.
bool HoldsReduction(absl::Span<const Node> nodes);

// Calls `visit` on each store in `nodes`, at any depth.
void ForEachStore(Block& nodes, absl::FunctionRef<void(Store&)> visit);

// `map` with only its first `count` ranges, around a map over the others.
Map Nested(const Node& map, size_t count);

// Replaces every map inside `owner` by loops, and gives it their locals. False,
// and `owner` is then of no use, if a local array relies on its zeros.
bool MakeInnerMapsLoops(Graph& graph, Map& owner);

// Lets a planner declare containers. They go again unless the plan is applied.
class Draft {
 public:
  explicit Draft(Graph& graph) : graph_(graph), first_(graph.data_capacity()) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void Keep() { first_ = graph_.data_capacity(); }

 private:
  Graph& graph_;
  size_t first_;
};

struct NestPlan {
  Proposal proposal;
  Block nodes;
};

// A planner that has nothing to say of a node gives nothing.
using NestPlanner =
    absl::FunctionRef<std::optional<Decision<NestPlan>>(const Node&)>;

// Offers `planner` each node of `block`, and puts the nodes of each accepted
// plan in its place.
void RebuildNodes(Graph& graph, Block& block, PassContext& context,
                  NestPlanner planner);
// Likewise for each map of each state.
void RebuildMaps(Graph& graph, PassContext& context, NestPlanner planner);

// Bounds the graph once its maps have been cut into blocks.
Census WithBlocks(const Census& c);
// Bounds it once each store may have got a scalar, with tasklets around it.
Census WithPartials(const Census& c);

// Bounds a pass that makes at most `plans` plans for each node, and proves them
// free of races. `after` bounds the graph with one plan for each applied.
Work WorkOfRebuilding(const Census& after, Amount plans);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_NESTS_H_
