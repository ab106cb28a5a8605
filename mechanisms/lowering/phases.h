// The order in which the simulators call their mechanisms, as lists of states.
// Both forms of the graph are put together from these.
#ifndef MECHFUSE_MECHANISMS_LOWERING_PHASES_H_
#define MECHFUSE_MECHANISMS_LOWERING_PHASES_H_

#include <deque>
#include <vector>

#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"

namespace mechfuse::lowering {

class Phases {
 public:
  // `instances` are in the order of loading.
  Phases(Compartment& compartment, const Ions& ions,
         std::deque<Instance>& instances);

  // The INITIAL blocks, and then NEURON's one evaluation of the currents.
  // NEURON delivers the events that are due at once between the two.
  Block InitialValues(Term t);
  Block InitialCurrents(Term t);
  Block Initialization(Term t);  // Both.
  Block Currents(Term t);
  Block States(Term t);
  Block Events(Term t);

 private:
  using Group = std::vector<Instance*>;

  void Call(const Group& group, EntryPoint entry, Term t, Block& block);
  void Update(absl::string_view name, absl::FunctionRef<void(MapBuilder&)> emit,
              Block& block);
  void ClearSums(Block& block);
  void WriteArborIons(Term t, Block& block);

  Compartment& compartment_;
  const Ions& ions_;
  Group neuron_;
  Group arbor_;  // Density, point and junction mechanisms.
  Group reversal_;
  Group voltage_;
  Group all_;
  bool may_jump_states_ = true;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_PHASES_H_
