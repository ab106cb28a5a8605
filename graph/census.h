// Counts of a graph's parts, from which each step computes a bound on its work
// (adr/0007).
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
  // The expressions of each node, extent and stride. One that two nodes share
  // counts twice.
  Amount terms;
  Amount names;  // Containers, symbols, labels and the iterators of ranges.

  Amount maps;
  Amount wide_maps;       // Maps with several ranges.
  Amount uneven_maps;     // Their iterator has other bounds in another map.
  Amount copies;          // Maps that only store what they load.
  Amount definitions;     // Stores to transients by maps of one tasklet.
  Amount loose_tasklets;  // Directly in a state, or in a map of fixed size.
  Amount loops;           // Loop and While nodes.
  Amount locals;
  Amount ranges;    // Of maps and loops.
  Amount accesses;  // Loads and stores.
  Amount indices;   // Those of the accesses, and the bounds of the ranges.
  // The pairs of accesses that an analysis may compare: the sum, over all
  // containers, of accesses times distinct accesses. Two are distinct if they
  // differ in kind, element or enclosing ranges. So a[i], a[i], a[j] gives 3*2.
  Amount pairs;
  Amount conflicts;    // The same, for containers that are written.
  Amount store_pairs;  // For each container, its accesses times its stores.

  // These are maxima over the graph, not totals.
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

// The census of two graphs taken together, if they share no container.
Census operator+(Census a, const Census& b);

// Takes one pass over the pool and two over the nodes, and memory in proportion
// to the graph's own. The graph need not be valid.
Census TakeCensus(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_CENSUS_H_
