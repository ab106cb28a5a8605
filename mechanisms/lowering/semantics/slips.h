// A slip is text that a simulator's own compiler accepts, but turns into code
// that does not do what the text says. No published file relies on one, so each
// is refused, with an edit that makes the file unambiguous (adr/0005).
#ifndef MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_SLIPS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_SLIPS_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/diagnostics.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/mechanisms/nmodl/effects.h"

namespace mechfuse::lowering {

// Adds an error to `diagnostics` for each slip, and returns whether there is
// none. The mechanism must be known to lower, which bounds the work.
bool CheckForSlips(const Mechanism& mechanism,
                   std::vector<Diagnostic>& diagnostics);

// The checks for each simulator.
void FindNeuronSlips(const nmodl::Module& module, Diagnostics& diagnostics);
void FindArborSlips(const nmodl::Module& module, Diagnostics& diagnostics);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_SLIPS_H_
