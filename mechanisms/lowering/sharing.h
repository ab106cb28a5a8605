// NEURON has one written GLOBAL, one file LOCAL and one TABLE for all instances
// of a mechanism, whereas lowered code has them for each. This finds where that
// can give other numbers once a cell has several instances.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SHARING_H_
#define MECHFUSE_MECHANISMS_LOWERING_SHARING_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

// One such variable. Its copies give NEURON's numbers only under conditions,
// which the host must check when it knows the instances.
struct Sharing {
  DataId data;
  SourceLocation location;
  std::string problem;  // The error, if the conditions do not hold.
  std::string hint;

  // When all instances must have the same value: after initialisation, before
  // the currents, and before the states.
  bool equal_at_start = false;
  bool equal_for_currents = false;
  bool equal_for_states = false;
  // Whether, in INITIAL or in a step, each of NEURON's instances would see what
  // the one before it has left. Then only a single instance gives NEURON's
  // numbers.
  bool kept_by_initial = false;
  bool kept_by_steps = false;
};

// Call this after Driver::Settle. `currents` includes the code for events.
std::vector<Sharing> FindSharing(const Instance& instance, const Block& initial,
                                 const Block& currents, const Block& states);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SHARING_H_
