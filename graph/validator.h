// Checks the rules of adr/0002. Passes, the interpreter and the back ends
// take valid graphs only.
#ifndef MECHFUSE_GRAPH_VALIDATOR_H_
#define MECHFUSE_GRAPH_VALIDATOR_H_

#include <optional>

#include "absl/status/status.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Rule 1 limits how deeply nodes nest.
inline constexpr int kMaxNodeDepth = 200;

// The first rule that `graph` breaks; the message ends in "(rule N)".
std::optional<Diagnostic> FindViolation(const Graph& graph);

// The same as an absl::InvalidArgumentError.
absl::Status Validate(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_VALIDATOR_H_
