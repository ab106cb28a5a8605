// Writes the text form (docs/graph-format.md), which ParseGraph reads back.
#ifndef MECHFUSE_GRAPH_PRINTER_H_
#define MECHFUSE_GRAPH_PRINTER_H_

#include <string>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The first line of a graph file is "mechfuse <version>".
inline constexpr int kGraphFormatVersion = 2;

std::string ToString(const Graph& graph);

// Pieces of the text form, for messages. Long expressions are cut short.
std::string ToString(const Graph& graph, ExprId expr);
std::string ToString(const Graph& graph, const Memlet& memlet);
std::string ToString(const Graph& graph, absl::Span<const Range> ranges);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_PRINTER_H_
