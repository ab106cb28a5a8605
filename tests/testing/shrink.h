// Reduces a graph that shows a fault to a small one that still does.
#ifndef MECHFUSE_TESTS_TESTING_SHRINK_H_
#define MECHFUSE_TESTS_TESTING_SHRINK_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "gtest/gtest.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/testing/random_formula.h"

namespace mechfuse {

// Removes nodes, stores and containers, and simplifies stored values, for as
// long as the graph stays valid and `fails`. Conditions, ranges and indices
// stay as they are, so the result is in bounds and ends if `graph` does.
Graph Shrink(Graph graph, absl::FunctionRef<bool(const Graph&)> fails);

using Property = absl::FunctionRef<testing::AssertionResult(const Graph&)>;

// Whether `property` holds for RandomGraph(seed, numerics). If not, the message
// has the shrunk graph, ready to paste into a test.
testing::AssertionResult HoldsForSeed(uint64_t seed, Numerics numerics,
                                      Property property);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_SHRINK_H_
