// How long a run can be, judged by its ranges alone.
#ifndef MECHFUSE_GRAPH_ANALYSIS_RUN_LENGTH_H_
#define MECHFUSE_GRAPH_ANALYSIS_RUN_LENGTH_H_

#include <cstdint>

#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Whether a run is sure to evaluate at most `limit` expressions, with the
// argument symbols of a Binding. It is not if a While, a load or a variable
// decides a trip count.
bool EndsWithin(const Graph& graph, absl::Span<const int64_t> symbols,
                double limit);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_RUN_LENGTH_H_
