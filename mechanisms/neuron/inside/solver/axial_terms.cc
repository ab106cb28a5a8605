#include "mechfuse/mechanisms/neuron/inside/solver/axial_terms.h"

#include <cstring>
#include <type_traits>

#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"

namespace mechfuse::nrn {
namespace {

// For each lane's node, whether the next node is its child.
template <typename T>
auto NextIsChild(const int* parents, int node) {
  if constexpr (std::is_same_v<T, double>) {
    return parents[node + 1] == node;
  } else {
    using Indices = int __attribute__((vector_size(4 * kLanes)));
    Indices of_next;
    std::memcpy(&of_next, parents + node + 1, sizeof of_next);
    const auto lane = FromLanes<Indices>([](int k) { return k; });
    return __builtin_convertvector(of_next == lane + node, LaneBits);
  }
}

}  // namespace

AxialTerms::AxialTerms(const Forest& forest, const int* parents)
    : begin_(forest.begin), end_(forest.end) {
  for (int node = begin_; node < end_; ++node) {
    if (node == begin_ || parents[node] != node - 1) {
      branches_.push_back({node, parents[node]});
    }
  }
}

void AxialTerms::AddCurrents(const Matrix& matrix, const double* v,
                             const int* parents) const {
  if (begin_ >= end_) return;
  const double* const a = matrix.a;
  const double* const b = matrix.b;
  double* const rhs = matrix.rhs;
  const int last = end_ - 1;
  ForLanes(begin_, last, [=]<typename T>(int64_t i, T) {
    const T here = Load<T>(v + i);
    const T own =
        Load<T>(rhs + i) - Load<T>(b + i) * (Gather<T>(v, parents + i) - here);
    const T both = own + Load<T>(a + i + 1) * (here - Load<T>(v + i + 1));
    Store<T>(rhs + i, NextIsChild<T>(parents, i) ? both : own);
  });
  rhs[last] -= b[last] * (v[parents[last]] - v[last]);
  for (const auto [node, parent] : branches_) {
    rhs[parent] += a[node] * (v[parent] - v[node]);
  }
}

void AxialTerms::AddSlopes(const Matrix& matrix, const int* parents) const {
  if (begin_ >= end_) return;
  const double* const a = matrix.a;
  const double* const b = matrix.b;
  double* const d = matrix.d;
  const int last = end_ - 1;
  ForLanes(begin_, last, [=]<typename T>(int64_t i, T) {
    const T own = Load<T>(d + i) - Load<T>(b + i);
    const T both = own - Load<T>(a + i + 1);
    Store<T>(d + i, NextIsChild<T>(parents, i) ? both : own);
  });
  d[last] -= b[last];
  for (const auto [node, parent] : branches_) d[parent] -= a[node];
}

}  // namespace mechfuse::nrn
