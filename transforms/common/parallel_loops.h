// Turns a loop into a map, if its trips are independent once its temporaries
// are private and its running sums are reductions.
//
//   for j { t = f(j); s = s + t*t }  =>  map j { local t; t = f(j); s += t*t }
#ifndef MECHFUSE_TRANSFORMS_COMMON_PARALLEL_LOOPS_H_
#define MECHFUSE_TRANSFORMS_COMMON_PARALLEL_LOOPS_H_

#include <optional>

#include "mechfuse/transforms/analysis/id_sets.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

class LoopParallelizer {
 public:
  // It counts the graph's accesses on first need, and must not outlive a change
  // to those of the loops that it is given.
  LoopParallelizer(Graph& graph, const PassContext& context)
      : graph_(graph), is_fast_(context.fast()) {}

  // `body` stands for that of the loop over `range`. The locals of the result
  // still belong to other maps, or are transients; the caller moves them.
  std::optional<Map> AsMap(const Range& range, Block body, bool may_reduce);

  // For a loop that only does m = max(m, x), or min, on a scalar float. A map
  // finds the extremum, and the loop runs only if that is a NaN or a zero,
  // where the order matters. Adds a local to `owner`.
  std::optional<Block> AsSearch(const Node& loop, Map& owner);

 private:
  std::vector<DataId> Temporaries(const Range& range, const Block& body);
  void MakeReduction(Store& store, const Range& range);
  bool MayReorder(const Store& store, const Range& range);

  Graph& graph_;
  bool is_fast_;
  std::optional<absl::flat_hash_map<DataId, size_t>> accesses_;
  std::optional<ExprSet> sensitive_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_PARALLEL_LOOPS_H_
