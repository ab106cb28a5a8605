// Moves a producer into its only consumer, a map with more ranges, where it is
// computed again at each point. Its outputs become locals of that map.
#ifndef MECHFUSE_TRANSFORMS_COMMON_PROMOTION_H_
#define MECHFUSE_TRANSFORMS_COMMON_PROMOTION_H_

#include "absl/functional/function_ref.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// Plans, proposes and applies that for each node of a state that
// `is_candidate`.
void PromoteProducers(Graph& graph, PassContext& context,
                      absl::FunctionRef<bool(const Node&)> is_candidate);

// Its bound, if there are at most so many candidates and consumers.
Work WorkOfPromoting(const Census& census, Amount producers, Amount consumers);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_PROMOTION_H_
