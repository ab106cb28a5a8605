// SOLVE: picks the method by the block, the statement and the semantics.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

void Solve(Translator& translator, const nmodl::Solve& solve);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_SOLVERS_H_
