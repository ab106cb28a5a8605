// Draws a graph in Graphviz's language: a box per state and per piece of
// control flow, holding access nodes, maps and tasklets, memlets as solid
// arrows and ordering edges as dashed ones.
#ifndef MECHFUSE_GRAPH_DOT_H_
#define MECHFUSE_GRAPH_DOT_H_

#include <string>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

std::string ToDot(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_DOT_H_
