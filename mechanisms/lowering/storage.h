// Finishes a model's list of variables, once all its maps exist.
#ifndef MECHFUSE_MECHANISMS_LOWERING_STORAGE_H_
#define MECHFUSE_MECHANISMS_LOWERING_STORAGE_H_

#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

// Drops the transients and locals that nothing uses, and leaves in the model's
// list of variables only the arguments.
void RemoveUnusedData(Model& model);

// Notes, for each of the model's variables, who reads and overwrites it, and
// what is carried over from one run to the next.
void DescribeUses(Model& model, const Flow& initialization, const Flow& steps,
                  const Flow& others);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_STORAGE_H_
