// The meaning of the functions that a file may call without defining them.
#ifndef MECHFUSE_MECHANISMS_LOWERING_BUILTINS_H_
#define MECHFUSE_MECHANISMS_LOWERING_BUILTINS_H_

#include "mechfuse/mechanisms/lowering/translator.h"

namespace mechfuse::lowering {

Term CallBuiltin(Translator& translator, const nmodl::Expression& call);

// exp as NEURON's mechanisms get it: 0 below -700, and exp(700) above 700.
Term NeuronExp(Term x);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_BUILTINS_H_
