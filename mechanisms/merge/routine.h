// One block of the merged file: optimised, and in only such operations as the
// simulator's NMODL has.
#ifndef MECHFUSE_MECHANISMS_MERGE_ROUTINE_H_
#define MECHFUSE_MECHANISMS_MERGE_ROUTINE_H_

#include <set>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// kOther is INITIAL, or a block with a TABLE.
enum class Role { kStates, kCurrents, kOther };

struct Routine {
  Graph graph;  // It has the draft's arguments, under the same ids.
  // Tasklets, Branches and Whiles. A While's condition is one load, a tasklet
  // stores to no container twice, and a table's look-up has an empty body.
  Block code;
  // What the code keeps from one run to the next, the same for all instances.
  std::set<DataId> cached;
};

// For NEURON, in states and currents, costly terms that depend on GLOBALs alone
// are recomputed only when one of these has changed. Fails, with a line of the
// `source`, on what the simulator's NMODL cannot say.
absl::StatusOr<Routine> MakeRoutine(const Draft& draft, const Block& source,
                                    Role role);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_ROUTINE_H_
