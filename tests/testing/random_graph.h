// Seeded random graphs that are valid, stay in bounds and terminate. They are
// mostly chains of producers and consumers, to which passes apply, with some
// mischief that makes a pass just illegal. A quarter may hold opaque calls.
//
//   for (const uint64_t seed : Seeds(200)) {
//     const Graph graph = RandomGraph(seed, Numerics::kCorrectlyRounded);
//     for (const Sample& input : RandomInputs(graph, seed)) { ... }
//   }
#ifndef MECHFUSE_TESTS_TESTING_RANDOM_GRAPH_H_
#define MECHFUSE_TESTS_TESTING_RANDOM_GRAPH_H_

#include <cstdint>
#include <vector>

#include "mechfuse/graph/graph.h"
#include "mechfuse/testing/random_formula.h"
#include "mechfuse/testing/sample.h"

namespace mechfuse {

// Its argument symbols are n, m and steps.
Graph RandomGraph(uint64_t seed, Numerics numerics);

// Inputs for any such graph: one of ordinary sizes, and one with a 0 or a 1.
std::vector<Sample> RandomInputs(const Graph& graph, uint64_t seed);

// 0 to count - 1, unless $MECHFUSE_SEEDS is "COUNT" or "COUNT@FIRST".
std::vector<uint64_t> Seeds(int count);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_RANDOM_GRAPH_H_
