#include "mechfuse/graph/work_bounds.h"

#include <array>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/dataflow.h"

namespace mechfuse {
namespace {

Work Holding(Amount visits, Amount bytes) { return {visits, bytes, bytes}; }

// Includes the heap memory that each Access points to.
Amount BytesOfAccesses(const Census& c) {
  return BytesFor<Access>(c.accesses) +
         c.accesses * (c.text + 1 + 2 * sizeof(Range) * c.scope +
                       2 * sizeof(ExprId) * c.rank);
}

// An access has at most one edge from the last writer and one to the next.
Amount Edges(const Census& c) { return 2 * c.accesses; }

}  // namespace

// A node counts once as such and once as the start of its terms; an extent
// likewise has a start and at least one term.
Work WorkOfWalk(const Census& c) {
  return {2 * c.size(), BytesFor<std::array<ExprId, 8>>(c.size())};
}

// An affine form has at most the atoms of its index and of the bounds around
// it. Affine::Of holds one for each term of an index, and the searches of a
// proof at most four lists of 64.
Work WorkOfProof(const Census& c) {
  const Amount atoms = c.index_terms * (1 + c.scope);
  const Amount form = sizeof(Affine) + 2 * sizeof(Affine::Summand) * atoms;
  return {2 + c.index_terms, (2 * c.index_terms + 4 * 64) * form};
}

Work WorkOfAccesses(const Census& c) {
  return Holding(0, BytesOfAccesses(c)) + WorkOfWalk(c);
}

// Each access is compared with the distinct ones of its container.
Work WorkOfFootprint(const Census& c) {
  const Work distinct =
      Holding(c.accesses + c.pairs,
              BytesOfAccesses(c) + BytesFor<Footprint::Entry>(c.accesses));
  return distinct + Temporary(WorkOfAccesses(c));
}

// Two walks find the locals and what changes. Then each pair of distinct
// accesses to a written container is looked at, and perhaps tested.
Work WorkOfRaceTest(const Census& c) {
  const Work pair = Work{1} + WorkOfProof(c);
  return Holding(2 * c.nodes, 3 * BytesFor<DataId>(c.names)) +
         Temporary(WorkOfFootprint(c) + c.conflicts * pair);
}

// Edges are counted when made and when sorted. Boost keeps each in three lists.
Work WorkOfDataflow(const Census& c) {
  const Amount bytes = BytesFor<Footprint>(2 * c.nodes) +
                       BytesFor<AccessNode>(Edges(c)) +
                       BytesFor<DataflowEdge>(3 * Edges(c));
  return WorkOfFootprint(c) + Holding(2 * c.nodes + 2 * Edges(c), bytes);
}

// It runs from both ends, and neither passes a node or an edge twice.
Work WorkOfSearch(const Census& c) {
  return {2 * (c.nodes + Edges(c)), 4 * BytesFor<size_t>(c.nodes)};
}

// A read is compared with each distinct box of its container. A write's box is
// widened by each range around it, which looks at every atom of every index.
Work WorkOfCoverage(const Census& c) {
  const Amount atoms = c.index_terms * (1 + c.scope);
  const Amount boxes = BytesFor<Affine>(4 * c.stores * (1 + c.rank)) +
                       8 * c.stores * c.rank * atoms * sizeof(Affine::Summand) +
                       2 * c.names * (BytesFor<SourceLocation>(1) + c.text);
  const Amount widening = c.stores * c.scope * (5 + 2 * c.rank * c.index_terms);
  return Work{0, boxes, boxes} + 3 * WorkOfWalk(c) +
         (2 * c.indices + 4 * c.rank * c.conflicts + widening) * WorkOfProof(c);
}

// Rules 1 to 7 take two walks, and another of each body for its bounds. Rule 8
// tests each map, so it sees a node once for every map around it.
Work WorkOfValidation(const Census& c) {
  return 3 * WorkOfWalk(c) +
         c.scope * (Work{2 * c.nodes} + Temporary(WorkOfRaceTest(c)));
}

// The pool holds each expression twice, in a list and as a key of a table. The
// graph holds each name twice in the same way.
Work WorkOfGraph(const Census& c) {
  const Amount bytes =
      BytesFor<Node>(c.nodes) + BytesFor<Store>(c.stores) +
      BytesFor<Data>(c.names) + 2 * BytesFor<std::string>(c.names) +
      2 * BytesFor<Expr>(c.pooled) + 4 * sizeof(ExprId) * c.indices +
      (c.nodes + c.stores + 4 * c.names) * (c.text + 1);
  return {0, bytes, bytes, c.size()};
}

}  // namespace mechfuse
