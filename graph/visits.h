// Counts the work that a thread does on graphs, so that tests can hold each
// step to the bound that it declares (adr/0007).
//
// A visit is one look at a node, a term of an expression, an access or an edge.
// The shared walks, such as ForEachNode and PostOrder, do the counting. A
// step's own loops are not counted.
#ifndef MECHFUSE_GRAPH_VISITS_H_
#define MECHFUSE_GRAPH_VISITS_H_

#include <cstdint>

namespace mechfuse {

void CountVisits(uint64_t visits);

// All that this thread has counted.
uint64_t VisitsSoFar();

// Lives for the length of one proof about indices. A proof's search is cut off
// after a fixed number of steps, so it counts as one visit plus its longest
// walk.
class OneProof {
 public:
  OneProof();
  ~OneProof();
  OneProof(const OneProof&) = delete;
  OneProof& operator=(const OneProof&) = delete;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_VISITS_H_
