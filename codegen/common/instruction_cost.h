// Rough measures of how much a piece of a graph takes to run.
#ifndef MECHFUSE_CODEGEN_COMMON_INSTRUCTION_COST_H_
#define MECHFUSE_CODEGEN_COMMON_INSTRUCTION_COST_H_

#include <cstdint>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// About the number of machine instructions for the expressions and stores of
// `node` itself, without its bodies.
int64_t Instructions(const Graph& graph, const Node& node);

// Whether a loop of `body` over `range` may run for so long that it must look
// at the stop flag. It need not if it is short, or makes one pass over an
// array.
bool MayRunLong(const Graph& graph, const Range& range, const Block& body);

// Whether a loop is so short and so small, with the loops in it, that it is
// best written out trip by trip.
bool IsWorthUnrolling(const Graph& graph, const Range& range,
                      const Block& body);

// The elements of a local container, and the bytes of all of a map's own.
// These two leave out the locals of symbolic size.
int64_t StackElements(const Graph& graph, DataId local);
int64_t LocalBytes(const Graph& graph, const Map& map);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_INSTRUCTION_COST_H_
