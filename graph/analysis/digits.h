// Recovers the dimensions of a flattened array. In `a: f64[n*m]`, the index
// i*m + j has the digit j, of radix m, and the digit i, of radix n. If each
// digit is below its radix, the index is in bounds, and no other digits give
// it.
//
// Nothing wraps then, because Bind refuses an extent that does.
#ifndef MECHFUSE_GRAPH_ANALYSIS_DIGITS_H_
#define MECHFUSE_GRAPH_ANALYSIS_DIGITS_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/graph/analysis/affine.h"

namespace mechfuse {

struct Digit {
  Affine value;
  Affine radix;
  // Throughout the scope, value - offset lies from 0 to |radix| - 1. If an
  // offset was allowed, that holds only unless the array is empty.
  Affine offset;
};

// The digits, from the least significant. Empty if there are none, or `extent`
// is no product. `offset_of` gives the part of a digit that may serve as its
// offset. If it gives nothing, the digit itself must be below its radix.
std::vector<Digit> DigitsOf(
    const Graph& graph, ExprId index, ExprId extent,
    absl::Span<const Range> scope,
    absl::FunctionRef<std::optional<Affine>(const Affine&)> offset_of);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_DIGITS_H_
