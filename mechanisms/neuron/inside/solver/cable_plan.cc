#include "mechfuse/mechanisms/neuron/inside/solver/cable_plan.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <new>
#include <utility>

#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"

namespace mechfuse::nrn {
namespace {

template <typename Visit>
void ForEachNode(const Forest& forest, Visit visit) {
  for (int i = forest.roots_begin; i < forest.roots_end; ++i) visit(i);
  for (int i = forest.begin; i < forest.end; ++i) visit(i);
}

// Whether `forest` is whole cells of the thread, with parents before children.
bool IsForestOf(const Forest& forest, const NrnThread& thread) {
  if (forest.roots_begin < 0 || forest.roots_begin > forest.roots_end ||
      forest.roots_end > forest.begin || forest.begin > forest.end ||
      forest.end > thread.end) {
    return false;
  }
  for (int node = forest.begin; node < forest.end; ++node) {
    const int parent = thread._v_parent_index[node];
    const bool root = forest.roots_begin <= parent && parent < forest.roots_end;
    if (!root && (parent < forest.begin || parent >= node)) return false;
  }
  return true;
}

}  // namespace

bool SameBits(double x, double y) {
  return std::bit_cast<uint64_t>(x) == std::bit_cast<uint64_t>(y) ||
         (std::isnan(x) && std::isnan(y));
}

bool CablePlan::Replan(const Forest& forest, const NrnThread& thread) noexcept {
  structure_ = -1;
  if (!IsForestOf(forest, thread)) {
    NoteFallback(
        "NEURON sets up and solves the cable equations itself, since its nodes "
        "are in an order that is not known.");
    return false;
  }
  try {
    axial_ = AxialTerms(forest, thread._v_parent_index);
    solve_ = TreeSolve(forest, thread._v_parent_index);
  } catch (const std::bad_alloc&) {
    GiveUpCable(kOutOfMemory);
    return false;
  }
  structure_ = structure_change_cnt;
  forest_ = forest;
  checked_ = false;
  return true;
}

void CablePlan::Clear(double* values) const {
  if (forest_.roots_end == forest_.begin) {
    std::fill(values + forest_.roots_begin, values + forest_.end, 0.0);
    return;
  }
  std::fill(values + forest_.roots_begin, values + forest_.roots_end, 0.0);
  std::fill(values + forest_.begin, values + forest_.end, 0.0);
}

std::vector<double> CablePlan::TrialSolution(
    const Matrix& matrix) const noexcept {
  std::vector<double> values;
  try {
    ForEachNode(forest_, [&](int i) {
      values.push_back(matrix.d[i]);
      values.push_back(matrix.rhs[i]);
    });
  } catch (const std::bad_alloc&) {
    GiveUpCable(kOutOfMemory);
    return {};
  }
  solve_.Solve(matrix);
  double* value = values.data();
  ForEachNode(forest_, [&](int i) {
    std::swap(*value++, matrix.d[i]);
    std::swap(*value++, matrix.rhs[i]);
  });
  return values;
}

void CablePlan::Compare(const std::vector<double>& ours, const Matrix& matrix) {
  if (ours.empty()) return;
  bool same = true;
  const double* value = ours.data();
  ForEachNode(forest_, [&](int i) {
    same = same && SameBits(value[0], matrix.d[i]) &&
           SameBits(value[1], matrix.rhs[i]);
    value += 2;
  });
  checked_ = same;
  if (!same) {
    GiveUpCable(
        "NEURON sets up and solves the cable equations itself, since a trial "
        "solve did not give NEURON's very bits.");
  }
}

}  // namespace mechfuse::nrn
