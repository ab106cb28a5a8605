// The built-in passes. Each is in the file of its name, or beside its twin:
// MapFusion() is the pass `map-fusion`, in intrastate/map_fusion.cc.
// docs/optimiser.md says how to add one. A pass that calls itself exact keeps
// the bits of every result.
#ifndef MECHFUSE_TRANSFORMS_PASSES_H_
#define MECHFUSE_TRANSFORMS_PASSES_H_

#include "mechfuse/transforms/pass.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {

// In interstate/: these change control flow.
Pass ConstantBinding();
Pass DoubleBuffering();
Pass LoopEnclosure();
Pass LoopHoisting();
Pass LoopParallelization();
Pass Simplify();
Pass StateFusion();
Pass TimeBlocking();

// In intrastate/: these work within each state.
Pass CommonSubexpressionElimination();
Pass ConstantFolding();
Pass Contraction();
Pass CopyRemoval();
Pass DeadCodeElimination();
Pass FastMath();
Pass GuardedAlgebra();
Pass IterationOrder();
Pass LaneChoice();
Pass LoopBlocking();
Pass MapCollapsing();
Pass MapFusion();
Pass MapPromotion();
Pass OperandPacking();
Pass ParallelMapFusion();
Pass RangeSplitting();
Pass Recomputation();
Pass RecurrenceForwarding();
Pass ReductionNesting();
Pass ReductionSplitting();
Pass RegisterPromotion();
Pass RegisterTiling();
Pass RowFusion();
Pass ScanTiling();
Pass SelectSinking();
Pass TaskletGrouping();
Pass TileFusion();
Pass TransientStrides();
Pass TrivialMapElimination();
Pass UniformHoisting();
Pass WorkspacePromotion();

// A pass that counts as having changed the graph exactly if it has reported a
// change to its context.
inline Pass MakePass(const char* name, PassKind kind, const char* summary,
                     void (*rewrite)(Graph&, PassContext&),
                     Work (*bound)(const Census&, const PassSettings&)) {
  const auto run = [rewrite](Graph& graph, PassContext& context) {
    rewrite(graph, context);
    return context.changed();
  };
  return {name, kind, summary, run, bound};
}

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_PASSES_H_
