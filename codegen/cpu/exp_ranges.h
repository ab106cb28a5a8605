// Finds the exponentials that can neither overflow nor underflow, because a
// clamp or an enclosing condition bounds their argument. The vector library has
// cheaper forms for those (simd/exp.h).
#ifndef MECHFUSE_CODEGEN_CPU_EXP_RANGES_H_
#define MECHFUSE_CODEGEN_CPU_EXP_RANGES_H_

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// An expression as one tasklet evaluates it.
using Evaluation = std::pair<const Tasklet*, ExprId>;

// The exponentials in the tasklets of `body` whose argument keeps the promise
// of simd::kModerate. It need not where a guard (graph/analysis/guard.h) then
// fails and discards the result.
absl::flat_hash_set<Evaluation> ModerateExponentials(const Graph& graph,
                                                     const Block& body);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_EXP_RANGES_H_
