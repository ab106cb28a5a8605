// A member's instances in one of NEURON's threads, with the indices that the
// kernels need. It holds until the model's structure changes.
#ifndef MECHFUSE_MECHANISMS_NEURON_PLACEMENT_H_
#define MECHFUSE_MECHANISMS_NEURON_PLACEMENT_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/member.h"

namespace mechfuse::nrn {

struct Placement {
  // An ion that the mechanism uses.
  struct Ion {
    TypeInfo info;
    std::vector<int> rows;  // For each instance.
  };

  // Fails if the kernels could not rely on the order of the indices.
  static absl::StatusOr<Placement> Of(Simulator& simulator, Member& member,
                                      const List& list);

  Member* member;
  List list;
  std::map<std::string, Ion> ions;  // By the name after USEION.
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_PLACEMENT_H_
