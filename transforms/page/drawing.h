// Draws a graph as SVG, with no help from Graphviz. Control flow is nested
// frames, and a state has a row for each of its maps and tasklets:
//
//   (what it reads) --> [ map ] --> (what it writes) --.
//                          .---------------------------'
//   (what it reads) --> [ map ] --> (what it writes)
//
// So a drawing grows downwards only, and no two boxes overlap. adr/0003 says
// why the page does not use graph/dot.h.
#ifndef MECHFUSE_TRANSFORMS_PAGE_DRAWING_H_
#define MECHFUSE_TRANSFORMS_PAGE_DRAWING_H_

#include <string>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Of a valid graph. The size is bounded: after some hundreds of nodes, the rest
// are left out, with a note.
std::string ToSvg(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_PAGE_DRAWING_H_
