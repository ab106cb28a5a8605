// Lowers mechanisms to the hooks of Arbor's ABI. As everywhere, lowering is
// naive: each member of a group has its own maps, and the passes fuse them.
#ifndef MECHFUSE_MECHANISMS_ARBOR_ABI_MODEL_H_
#define MECHFUSE_MECHANISMS_ARBOR_ABI_MODEL_H_

#include <array>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/arbor/description.h"

namespace mechfuse::arbor {

struct AbiModel {
  // The graph has the containers of all hooks, and no body.
  lowering::Model model;
  std::array<Block, kHooks> hooks;
  // Arguments that are not here are the thread's tables and failure flags.
  std::map<DataId, Port> ports;
  std::vector<Description> members;
  bool is_dense = false;  // See Kernel::dense_lanes.
};

// Several mechanisms must all be density mechanisms, and may repeat. Refuses
// what the ABI cannot express. Only what has one instance on a CV can be dense.
absl::StatusOr<AbiModel> LowerForAbi(absl::Span<const Mechanism> mechanisms,
                                     bool wants_dense = false);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_ABI_MODEL_H_
