// Where NEURON 9.0.0 to 9.0.2 keep the data of the variable step. The headers
// of these classes are not installed, so the structs here mirror their memory,
// and CvodePartOf checks the mirror against each object before it is used.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_LAYOUT_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_LAYOUT_H_

#include <array>
#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/forest.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

// NEURON's CvMembList: the instances of one mechanism.
struct CvodeMechanism {
  CvodeMechanism* next;
  std::vector<Memb_list> lists;
  int type;
};

// NEURON's CvodeThreadData: an integrator's equations in one thread.
struct CvodePart {
  const void* const* virtual_table;
  std::vector<int> nodes_without_area;
  std::vector<int> their_children;
  CvodeMechanism* mechanisms;
  CvodeMechanism* capacitance;
  const void* extracellular;
  CvodeMechanism* mechanisms_without_area;
  std::array<const void*, 3> before_and_after_blocks;
  Forest forest;
  std::array<const void*, 2> thresholds_and_watches;
  std::vector<double*> states;
  std::vector<double*> derivatives;
  std::array<int, 4> other_counts;
  int state_count;
  std::array<const void*, 2> plays_and_records;
};

// The start of NEURON's Cvode. With local steps there is one for each cell.
struct Integrator {
  const void* virtual_table;
  std::array<double, 3> times;
  std::array<bool, 2> flags;
  std::array<int, 7> statistics;
  bool uses_ida;
  std::array<const void*, 2> memory;
  const void* state_vector;
  std::array<const void*, 3> other_vectors;
  bool structure_changed;
  CvodePart* parts;
  NrnThread* local_thread;  // Null for the global step.
  int part_count;
  const void* part_sizes;
  const void* owner;
  int equation_count;
};

// The integrator's part for a thread, or null if the mirror does not fit.
const CvodePart* CvodePartOf(const Integrator& integrator, int thread);

void AddCvodeLayoutBindings(std::vector<Binding>& bindings);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_CVODE_LAYOUT_H_
