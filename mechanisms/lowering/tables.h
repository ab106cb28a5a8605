// TABLE, with NEURON's nodes and interpolation.
//
// A table that depends on GLOBAL parameters alone is stored once and read by
// gathers. If it depends on anything that can differ between instances, NEURON
// would build it from one instance and silently apply it to all. Here each
// instance instead computes the two nodes that it needs.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TABLES_H_
#define MECHFUSE_MECHANISMS_LOWERING_TABLES_H_

#include "mechfuse/mechanisms/lowering/translator.h"

namespace mechfuse::lowering {

const nmodl::Table* TableOf(const nmodl::Block& block);  // Null if none.
bool HasTable(const nmodl::Block& block);

// A call of `callee`, which has a table.
Term LookUpTable(Translator& translator, const nmodl::Block& callee, Term x);

// Control flow that rebuilds the instance's tables if `forced`, or if a scalar
// that they read has changed. To be called when all other maps exist.
Block RefreshTables(Instance& instance, Term forced);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TABLES_H_
