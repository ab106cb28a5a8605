// When NEURON fills a TABLE, and what that does to an instance.
//
// NEURON fills a table by running the block for every node, that is, every
// tabulated argument, on the instance's own variables. So the table reflects
// the values that its inputs had at that moment, and each variable that the
// block sets keeps its value from the last node. Many files rely on that for a
// temperature factor that the TABLE does not list.
//
// In a thread-safe file all tables are filled before initialisation, in the
// order of the text, and again before any step at which a variable under DEPEND
// has changed. In any other file, each call of the block first fills its table,
// if that is still empty or such a variable has changed.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLE_TIMING_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLE_TIMING_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// Three entry points, which return false if there is nothing to do: before
// initialisation, before a step, and after the user has changed a GLOBAL
// parameter that the tables read.
bool StartTables(Translator& translator);
bool CheckTables(Translator& translator);
bool RefillTables(Translator& translator);

// Emits the filling that a call of `callee` may cause. It precedes each
// look-up.
void FillOnCall(Translator& translator, const nmodl::Block& callee);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_TABLE_TIMING_H_
