// The bookkeeping of map fusion: which maps of a block are to become one.
//
// Fusions are planned one pair of groups at a time, on summaries of the groups,
// and the block is rewritten once at the end. So a plan costs what the smaller
// group holds, and a thousand maps fuse in near-linear time.
#ifndef MECHFUSE_TRANSFORMS_COMMON_MAP_GROUPS_H_
#define MECHFUSE_TRANSFORMS_COMMON_MAP_GROUPS_H_

#include <optional>
#include <string>
#include <vector>

#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

struct FusionPlan {
  Proposal proposal;
  size_t first;
  size_t second;
  std::vector<DataId> passed;  // Written by one and read by the other.
};

// Groups are named by any of their members, as positions in the block.
class MapGroups {
 public:
  // Adds expressions to `graph`, but changes nothing that it means or prints.
  MapGroups(Graph& graph, const Block& block, PassContext& context);

  bool IsMap(size_t node) const { return block_[node].As<Map>() != nullptr; }
  // Equal for maps that cover the same points.
  size_t RangeClass(size_t map) const { return range_classes_[map]; }
  // The nodes with an edge to `node`, before any fusion.
  const std::vector<size_t>& Predecessors(size_t node) const {
    return predecessors_[node];
  }
  bool AreFused(size_t a, size_t b) const { return Find(a) == Find(b); }
  // Whether the later group reads anything that the earlier one writes.
  bool ShareAFlow(size_t first, size_t second) const;

  // Refuses unless it can prove that no iteration of the fused map would depend
  // on another.
  Decision<FusionPlan> Plan(size_t first, size_t second);

  // Fuses the group of `map` with those of `candidates`, as far as that is
  // legal and the policy agrees. Of equal ranks, the earlier candidate goes
  // first.
  void FuseWith(size_t map, std::vector<size_t> candidates);

  // The one map that two single maps would become, as a block.
  Block Fused(size_t first, size_t second) &&;
  // Rewrites the block from which this was made.
  void ApplyTo(Block& block) &&;

 private:
  struct Group {
    std::vector<size_t> members;
    size_t earliest = 0;
    int64_t local_elements = 0;  // Of its local arrays.
    Cost cost;  // Its live values are those of its members alone.
    DataSet passed;
    // A race that cannot be ruled out within the map once its neighbours'
    // writes may change its indices. Such a map fuses with nothing.
    std::optional<std::string> fragile;
    bool is_scheduled = false;
  };

  size_t Find(size_t node) const { return leaders_[node]; }
  Group& Measured(size_t leader);
  std::vector<std::string> Describe(absl::Span<const size_t> leaders) const;
  std::optional<Refusal> FindObstacle(size_t first, size_t second) const;
  FusionPlan Estimate(size_t first, size_t second);
  void Merge(const FusionPlan& plan);

  const Graph& graph_;
  PassContext& context_;
  std::vector<size_t> range_classes_;
  Block block_;  // With the same iterators and bounds within each class.
  Dataflow dataflow_;
  std::vector<int> segments_;
  DataSet changing_;
  std::vector<std::vector<size_t>> predecessors_;
  std::vector<size_t> leaders_;
  std::vector<Group> groups_;
  bool fused_ = false;
};

// Whether there is anything for fusion to look at.
bool HasSeveralMaps(const Block& block);

// Bounds on making a MapGroups, on one Plan, and on a pass that offers FuseWith
// so many candidates in all.
Work WorkOfMapGroups(const Census& census);
Work WorkOfFusionPlan(const Census& census);
Work WorkOfFusion(const Census& census, Amount candidates);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_MAP_GROUPS_H_
