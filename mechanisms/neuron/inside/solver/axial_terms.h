// Adds the currents between neighbouring nodes, and their slopes, to the
// matrix, with NEURON's very bits.
//
// NEURON gives each node first the term towards its parent, and then those of
// its children in ascending order. Within a section, node i has the child
// i + 1, so its first two terms can be added in vectors. Only the links from
// one section to another are then left to add one by one.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_AXIAL_TERMS_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_AXIAL_TERMS_H_

#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/forest.h"

namespace mechfuse::nrn {

class AxialTerms {
 public:
  AxialTerms() = default;
  AxialTerms(const Forest& forest, const int* parents);

  // Adds to rhs. Does not use d.
  void AddCurrents(const Matrix& matrix, const double* v,
                   const int* parents) const;
  // Adds to d. Does not use rhs.
  void AddSlopes(const Matrix& matrix, const int* parents) const;

 private:
  int begin_ = 0;
  int end_ = 0;
  // The links that the vectors leave out, in ascending order.
  std::vector<Link> branches_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_AXIAL_TERMS_H_
