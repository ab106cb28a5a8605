// The meaning of the functions that a file may call without defining them.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_BUILTINS_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_BUILTINS_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

Term CallBuiltin(Translator& translator, const nmodl::Expression& call);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_BUILTINS_H_
