// The terms in which the built-in passes state their work bounds (adr/0007).
// Each bound itself is in the file of its pass.
#ifndef MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_
#define MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_

#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// `count` walks over the graph, or `count` proofs about indices.
Work Walks(Amount count, const Census& c);
Work Proofs(Amount count, const Census& c);
// Calling Distance on both ends of so many ranges.
Work Distances(Amount ranges, const Census& c);
// Doing `work` so many times, and freeing its memory in between.
Work Each(Amount times, const Work& work);
// Making each block anew, as pruning does.
Work WorkOfNewBlocks(const Census& c);
// Calling CostOf on parts of the graph that do not overlap.
Work WorkOfCostModel(const Census& c);

// The most edges of a Dataflow that can join one of `firsts` nodes to one of
// `seconds`. Each access makes at most two.
Amount NeighbouringPairs(const Census& c, Amount firsts, Amount seconds);

// The census after each term has been rebuilt into at most `factor` terms. The
// pool keeps the old ones, and the steps between.
Census Rewritten(Census c, Amount factor);
// After `count` values have each got a scalar, a store to it and a load.
Census WithScalars(Census c, Amount count);
// After everything has been copied until there are `count` of it. The copies
// stand in different nodes of a state, so their accesses are never paired.
Census Copied(Census c, Amount count);

// As WorkOfPass, for a pass that adds nothing to the graph and so retains only
// its report.
Work InPlace(const Work& analysis, Amount entries, const Census& c);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_
