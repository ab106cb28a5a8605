// Joins consecutive tasklets into one, by putting each stored value in place of
// the later loads of its element. Work that they share then has one id.
#ifndef MECHFUSE_TRANSFORMS_COMMON_TASKLET_BUILDER_H_
#define MECHFUSE_TRANSFORMS_COMMON_TASKLET_BUILDER_H_

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

class TaskletBuilder {
 public:
  struct Facts {
    // What iterations of an enclosing map may add to at one element.
    const DataSet& contended;
    // Locals that still hold their zeros when the tasklet starts.
    const DataSet& zero;
    // Whether two additions to such an element may be summed first.
    bool may_reassociate;
  };

  TaskletBuilder(Graph& graph, Facts facts) : graph_(graph), facts_(facts) {}

  // False, and changes nothing, if a load of `next` may or may not see a store
  // made so far.
  bool Append(const Tasklet& next);

  // What the element holds after the stores so far, if that is known.
  std::optional<ExprId> ValueOf(const Memlet& memlet);

  // The joined tasklet. The builder is then empty.
  Tasklet Take();

 private:
  void Add(Store store);

  Graph& graph_;
  Facts facts_;
  std::vector<std::optional<Store>> stores_;  // Overwritten ones are empty.
  absl::flat_hash_map<DataId, std::vector<size_t>> stores_by_data_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_TASKLET_BUILDER_H_
