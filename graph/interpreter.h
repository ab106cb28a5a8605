// The reference interpreter. It defines what a graph means; every pass and
// back end is tested against it.
#ifndef MECHFUSE_GRAPH_INTERPRETER_H_
#define MECHFUSE_GRAPH_INTERPRETER_H_

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

struct InterpretOptions {
  // Runs map iterations, and the nodes of each state, in a random legal order.
  // Only the rounding of shared sums may depend on it.
  std::optional<uint64_t> shuffle_seed;
  // Setting this, from any thread, ends the run with absl::CancelledError.
  const std::atomic<bool>* stop = nullptr;
};

// Runs a valid graph in place. An index out of bounds ends the run with
// absl::OutOfRangeError, and leaves the outputs partly written.
absl::Status Interpret(const Graph& graph, const Arguments& arguments,
                       const InterpretOptions& options = {});
absl::Status Interpret(const Graph& graph, const Binding& binding,
                       const InterpretOptions& options = {});

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_INTERPRETER_H_
