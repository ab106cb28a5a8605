// What is worked out once for the shape of some cells. A plan holds indices
// only, so diameters, Ra, cm and dt may change under it, and arrays may move.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CABLE_PLAN_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CABLE_PLAN_H_

#include <cstdint>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/axial_terms.h"
#include "mechfuse/mechanisms/neuron/inside/solver/forest.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/tree_solve.h"

namespace mechfuse::nrn {

class CablePlan {
 public:
  // Plans again if the model's structure has changed. Returns false if NEURON
  // must do the work, and the other methods must then not be called.
  bool Update(const Forest& forest, const NrnThread& thread) {
    return (structure_ == structure_change_cnt && forest_ == forest) ||
           Replan(forest, thread);
  }

  // Sets an array to zero at the forest's nodes.
  void Clear(double* values) const;

  const AxialTerms& axial() const { return axial_; }

  // Solves the matrix. A plan's first solve is compared with `original`, which
  // is NEURON's solve of the same arrays, and leaves NEURON's result.
  template <typename Original>
  void Solve(const Matrix& matrix, Original original) {
    if (checked_) {
      solve_.Solve(matrix);
      return;
    }
    const std::vector<double> ours = TrialSolution(matrix);
    original();
    Compare(ours, matrix);
  }

 private:
  bool Replan(const Forest& forest, const NrnThread& thread) noexcept;
  // Returns d and rhs of each node after a solve, and restores the matrix.
  std::vector<double> TrialSolution(const Matrix& matrix) const noexcept;
  void Compare(const std::vector<double>& ours, const Matrix& matrix);

  int64_t structure_ = -1;
  Forest forest_;
  AxialTerms axial_;
  TreeSolve solve_;
  bool checked_ = false;
};

inline Matrix MatrixOf(NrnThread& thread) {
  return {thread.node_a_storage(), thread.node_b_storage(),
          thread.node_d_storage(), thread.node_rhs_storage()};
}

// Whether two results are the same to the last bit. All NaNs count as one.
bool SameBits(double x, double y);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CABLE_PLAN_H_
