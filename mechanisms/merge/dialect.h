// Brings optimised code into what nocmodl's or modcc's NMODL can say.
#ifndef MECHFUSE_MECHANISMS_MERGE_DIALECT_H_
#define MECHFUSE_MECHANISMS_MERGE_DIALECT_H_

#include "absl/status/status.h"
#include "mechfuse/mechanisms/merge/routine.h"

namespace mechfuse::merge {

// Drops the clamps that lowering spells out around exp. NEURON's own exp has
// them.
void DropExpClamps(Routine& routine);

// Gives the code the form that Routine promises, in only the operations of the
// draft's simulator. Fails, with a line of the `source`, on any other.
absl::Status TranslateToDialect(const Draft& draft, const Block& source,
                                Routine& routine);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_DIALECT_H_
