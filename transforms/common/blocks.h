// Cuts one dimension of a map into blocks.
#ifndef MECHFUSE_TRANSFORMS_COMMON_BLOCKS_H_
#define MECHFUSE_TRANSFORMS_COMMON_BLOCKS_H_

#include <cstdint>
#include <string>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The points in a block that a CPU runs as an inner map of many vectors.
inline constexpr int64_t kVectorBlock = 512;

// Whether `map` is not cut yet: it holds no map, and no loop whose start
// depends on the map's point.
bool IsFlat(const Graph& graph, const Map& map);

// Whether `node` is a loop that all points of `map` run over the same range.
bool IsCommonLoop(const Graph& graph, const Map& map, const Node& node);

// An iterator named `name`, or that with a suffix, which no range in `node` or
// in the control flow of the graph has.
SymbolId FreshIterator(Graph& graph, const Node& node, std::string name);

// Replaces a range of `map` by one over its blocks, and returns the range of
// one block. The caller must wrap the body in that. `node` is the nest that is
// being rebuilt.
Range CutIntoBlocks(Graph& graph, const Node& node, Map& map, size_t dimension,
                    int64_t size);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_BLOCKS_H_
