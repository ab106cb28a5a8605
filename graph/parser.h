// Reads the text form (docs/graph-format.md).
#ifndef MECHFUSE_GRAPH_PARSER_H_
#define MECHFUSE_GRAPH_PARSER_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Returns a valid graph, or an absl::InvalidArgumentError with `file`, the
// line and column, and the line with a caret.
absl::StatusOr<Graph> ParseGraph(absl::string_view text,
                                 absl::string_view file = "<graph>");

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_PARSER_H_
