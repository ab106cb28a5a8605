// Copies between one of CVODE's vectors and the variables that it stands for.
//
// NEURON keeps the address of each element, and copies through them one by one.
// The vector has the states of an instance side by side (m0 h0 m1 h1 ...),
// while each state is a column in memory. So most addresses form long runs,
// which can be copied in vectors without reading the addresses.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_STATE_COPY_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_STATE_COPY_H_

#include <span>
#include <vector>

namespace mechfuse::nrn {

class StateCopy {
 public:
  StateCopy() = default;
  // Refers to `addresses`, which must not change while the copy is in use.
  explicit StateCopy(std::span<double* const> addresses);

  bool IsFor(std::span<double* const> addresses) const {
    return addresses.data() == addresses_.data() &&
           addresses.size() == addresses_.size();
  }

  void Scatter(const double* vector) const;
  void Gather(double* vector) const;

 private:
  // The elements [begin, end), which take turns among one or two columns. With
  // no columns, their addresses follow no such rule.
  struct Run {
    int begin;
    int end;
    int columns;
  };

  std::span<double* const> addresses_;
  std::vector<Run> runs_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_STATE_COPY_H_
