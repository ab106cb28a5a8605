// Lowers a SOLVE statement. It picks the solver by the kind of block, the
// METHOD (nmodl/methods.h) and the mechanism's semantics.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

void Solve(Translator& translator, const nmodl::Solve& solve);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_
