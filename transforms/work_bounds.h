// The bounds that the built-in passes declare (adr/0007).
#ifndef MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_
#define MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_

#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

Work WorkOfCostModel(const Census& census);

using PassBound = Work(const Census&, const PassSettings&);

PassBound WorkOfAlgebra;
PassBound WorkOfBindingConstants;
PassBound WorkOfCopyRemoval;
PassBound WorkOfDeadCodeElimination;
PassBound WorkOfFolding;
PassBound WorkOfGuardedAlgebra;
PassBound WorkOfHoisting;
PassBound WorkOfMapCollapsing;
PassBound WorkOfTaskletGrouping;
PassBound WorkOfIterationOrder;
PassBound WorkOfLoopBlocking;
PassBound WorkOfMapFusion;
PassBound WorkOfMapPromotion;
PassBound WorkOfParallelMapFusion;
PassBound WorkOfPruning;
PassBound WorkOfRangeSplitting;
PassBound WorkOfRecomputation;
PassBound WorkOfRegisterPromotion;
PassBound WorkOfScanTiling;
PassBound WorkOfSelectSinking;
PassBound WorkOfStateFusion;
PassBound WorkOfTimeBlocking;
PassBound WorkOfTransientStrides;
PassBound WorkOfTrivialMapElimination;

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_WORK_BOUNDS_H_
