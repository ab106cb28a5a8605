// The measures of a graph from which steps declare their bounds (adr/0007).
#ifndef MECHFUSE_GRAPH_CENSUS_H_
#define MECHFUSE_GRAPH_CENSUS_H_

#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

struct Census {
  // What the graph holds, in the unit of Work::output.
  Amount size() const { return nodes + stores + terms + names; }

  Amount nodes;
  Amount stores;
  // Expressions: those of each node and of each extent or stride, however
  // many others share them.
  Amount terms;
  Amount names;  // Containers, symbols, labels and the iterators of ranges.

  Amount maps;
  Amount wide_maps;       // Those of several ranges.
  Amount uneven_maps;     // With an iterator that another map bounds otherwise.
  Amount copies;          // Those that only store what they load.
  Amount loose_tasklets;  // Directly in a state, or in a map of fixed size.
  Amount loops;           // Loop and While nodes.
  Amount locals;
  Amount ranges;    // Of maps and loops.
  Amount accesses;  // Loads and stores.
  Amount indices;   // Those of the accesses, and the bounds of the ranges.
  // For each container, its accesses times those of them that differ in kind,
  // element or enclosing ranges.
  Amount pairs;
  Amount conflicts;    // The same, for containers that are written.
  Amount store_pairs;  // For each container, its accesses times its stores.

  // The greatest of their kind.
  Amount depth;        // Nodes around a node, itself included.
  Amount scope;        // Ranges around a node.
  Amount rank;         // Dimensions of a container.
  Amount index_terms;  // Terms of an index, a bound, an extent or a stride.
  Amount node_terms;   // Terms of one node.
  Amount node_size;    // Size of a node of a state, with all that it holds.
  Amount text;         // Bytes of a name or of a source file's path.

  // Whether an index or a bound loads from something that is written.
  bool has_computed_index = false;
  Amount pooled;  // All expressions in the pool, even those no longer used.
};

// Of two graphs side by side that share no container.
Census operator+(Census a, const Census& b);

// Takes one pass over the pool and two over the nodes, and memory in proportion
// to the graph's own. The graph need not be valid.
Census TakeCensus(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_CENSUS_H_
