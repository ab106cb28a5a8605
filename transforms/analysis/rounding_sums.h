// The sums that are written for the sake of their rounding, which algebra would
// undo:
//
//   (x + big) - big        rounds x to a grid
//   c - (c - x)            splits x in two
//   (sum + x) - sum - x    is what a compensated sum has lost
//   muladd(a, b, -(a*b))   is what a product has lost
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_ROUNDING_SUMS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_ROUNDING_SUMS_H_

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

struct RoundingSums {
  ExprSet sums;
  DataSet totals;  // Where `+=` makes such a sum.
};

// The sums with a constant so large that it rounds away more than fast mode may
// change, and those that take away a term which an earlier sum has added.
// Follows terms through selects and through memory.
RoundingSums FindRoundingSums(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_ROUNDING_SUMS_H_
