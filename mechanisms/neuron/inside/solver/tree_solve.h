// Gaussian elimination on trees (Hines's method), with NEURON's very bits.
//
// NEURON walks along each section, so every division waits for the one before.
// Here the same operations are ordered so that neighbours in the order lie on
// different branches, and the processor overlaps them. Only the order in which
// siblings update their parent could change a rounding, and that is kept.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_TREE_SOLVE_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_TREE_SOLVE_H_

#include <array>
#include <cstddef>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/forest.h"

namespace mechfuse::nrn {

class TreeSolve {
 public:
  TreeSolve() = default;
  TreeSolve(const Forest& forest, const int* parents);

  // Leaves the solution in rhs, and the eliminated diagonal in d.
  void Solve(const Matrix& matrix) const;

 private:
  // Cells that are solved together: enough of them to keep the divider busy,
  // and few enough to stay in the cache between the two sweeps.
  struct Batch {
    int roots_begin;
    int roots_end;
    size_t rounds_end;
  };

  // Two links that do not depend on each other, or one link twice.
  using Round = std::array<Link, 2>;

  std::vector<Batch> batches_;
  // Batch after batch, in the order of elimination.
  std::vector<Round> rounds_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_TREE_SOLVE_H_
