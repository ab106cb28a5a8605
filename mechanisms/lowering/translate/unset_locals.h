// A LOCAL, or a FUNCTION's result, has no value until it is assigned. Both
// simulators then use whatever the register held, so no number is right.
//
// Many files set one only under conditions that in fact cover every case. So a
// flag follows each doubtful value at run time, and the instance fails only if
// an unset one decides a branch or reaches a variable. A file where that is
// certain is refused.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_UNSET_LOCALS_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_UNSET_LOCALS_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// The LOCALs and results that `code` may read before it sets them. `code` must
// come from this translator.
std::vector<DataId> UnsetLocals(const Translator& translator,
                                const Block& code);

// Appends `code` to the translator's map, with the flags and their checks.
void AppendWithUnsetChecks(Translator& translator, Block code);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_UNSET_LOCALS_H_
