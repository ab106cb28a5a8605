// TABLE, with NEURON's nodes and interpolation.
//
// A table that depends on GLOBAL parameters alone is stored once and read by
// gathers. If it depends on anything that can differ between instances, each
// instance instead computes the two nodes that it needs, from the values that
// those variables had when NEURON would have filled the table (table_timing.h).
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLES_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLES_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

bool HasTable(const nmodl::Block& block);

bool ChangesDuringRun(const Instance& instance,
                      const nmodl::Variable& variable);

// Whether a variable under the DEPEND of the block's TABLE changes during a
// run.
bool IsRefilled(const Instance& instance, const nmodl::Block& block);

// Lowers the table of `callee`, the first time that it is asked for.
LoweredTable& LowerTable(Instance& instance, const nmodl::Block& callee);

// The argument at one of the table's nodes.
Term NodeAt(const MapBuilder& builder, const LoweredTable& table, Term node);

// A call of `callee`, which has a table.
Term LookUpTable(Translator& translator, const nmodl::Block& callee, Term x);

// The next three are the parts of that, for a host with tables of its own.

struct Grid {
  Term first;
  Term spacing;
};
Grid GridOf(Translator& translator, const nmodl::Table& table);

// Runs the block at `x`, and returns the values that its table holds.
std::vector<Term> EvaluateRow(Translator& translator,
                              const nmodl::Block& callee, Term x);

// Sets the listed variables, or returns the FUNCTION's value, at a `position`
// that counts intervals from the first node.
Term Interpolate(Translator& translator, const nmodl::Block& callee,
                 Term position,
                 absl::FunctionRef<std::vector<Term>(Term node)> row_at);

// Returns control flow that fills the mechanism's tables if `forced` holds, or
// if a scalar that they read has changed. Only after such a change does it also
// run `refills`. Call it when all other maps exist.
Block RefreshTables(Instance& instance, Term forced, Block refills = {});

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLES_H_
