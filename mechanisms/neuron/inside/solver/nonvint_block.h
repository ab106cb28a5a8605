// Calls the equations that Python adds to a model, as RxD does. NEURON names
// them the nonvint block.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NONVINT_BLOCK_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NONVINT_BLOCK_H_

#include <vector>

#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"
#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

namespace mechfuse::nrn {

class NonvintBlock {
 public:
  static void AddCurrents(const NrnThread& thread, double* rhs) {
    Call(2, thread.end, rhs, thread);
  }
  static void AddConductances(const NrnThread& thread, double* values) {
    Call(3, thread.end, values, thread);
  }
  static void TakeFixedStep(const NrnThread& thread) {
    Call(4, 0, nullptr, thread);
  }

  static void AddBindings(std::vector<Binding>& bindings) {
    bindings.push_back(Import("nrn_nonvint_block", block));
    bindings.push_back(Import("_Z24nrn_nonvint_block_helperiiPdS_i", helper));
  }

 private:
  using Function = int(int method, int size, double*, double*, int thread);

  static void Call(int method, int size, double* values,
                   const NrnThread& thread) {
    if (*block != nullptr) helper(method, size, values, nullptr, thread.id);
  }

  static inline Function** block;
  static inline Function* helper;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_NONVINT_BLOCK_H_
