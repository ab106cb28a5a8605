// Gives the members' variables and ions their names and declarations in the
// merged file.
#ifndef MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_
#define MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_

#include <set>

#include "mechfuse/mechanisms/lowering/instance.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// Adds the ion variables that the member reads and writes to the draft. NEURON
// derives an ion's style from all that is declared, so unused ones count too.
void DeclareIons(const lowering::Instance& member, Draft& draft);

// Declares the member's variables; call it after Driver::Settle. A transient is
// not declared, unless it is in `in_memory` or users can record it. Returns the
// variables that Arbor would start at NaN, but that the member expects to be 0.
std::vector<Memlet> DeclareVariables(const lowering::Instance& member,
                                     const std::set<DataId>& in_memory,
                                     Draft& draft);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_DECLARATIONS_H_
