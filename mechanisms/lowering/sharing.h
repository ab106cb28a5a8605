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

// The conditions under which a container may stand for NEURON's one value.
struct Sharing {
  DataId data;
  SourceLocation location;
  std::string problem;  // If they do not hold.
  std::string hint;

  // All instances agree on it: once initialised, and before those blocks.
  bool equal_at_start = false;
  bool equal_for_currents = false;
  bool equal_for_states = false;
  // An instance would see the change that the one before it has made.
  bool kept_by_initial = false;
  bool kept_by_steps = false;
};

// The instance's storage must be settled. `currents` includes its events.
std::vector<Sharing> FindSharing(const Instance& instance, const Block& initial,
                                 const Block& currents, const Block& states);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SHARING_H_
