// Gives the members' variables and ions their names and declarations in the
// merged file.
#ifndef MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_
#define MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_

#include <set>

#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// Adds what the member reads and writes to the draft's ions. Their styles in
// NEURON follow from all that is declared, used or not.
void DeclareIons(const lowering::Instance& member, Draft& draft);

// Once storage is settled. What is transient by then is not declared, unless it
// is among `in_memory` or users can record it. Returns the variables that Arbor
// would start at NaN, though the member counts on zeros.
std::vector<Memlet> DeclareVariables(const lowering::Instance& member,
                                     const std::set<DataId>& in_memory,
                                     Draft& draft);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_
