// The runner's checking mode: what a graph leaves in copies of some arguments.
#ifndef MECHFUSE_TRANSFORMS_RESULT_CHECK_H_
#define MECHFUSE_TRANSFORMS_RESULT_CHECK_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The elements of each argument, in row-major order.
using Results = std::map<std::string, std::vector<Value>>;

// Leaves `arguments` as they are.
absl::StatusOr<Results> InterpretOnCopies(const Graph& graph,
                                          const Arguments& arguments);

// Names the first element that differs by more than `tolerance` times the
// largest finite magnitude in its array. For float32 the tolerance is scaled by
// its precision; integers must be equal.
absl::Status CompareResults(const Results& before, const Results& after,
                            double tolerance);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_RESULT_CHECK_H_
