// Reports the errors, and warns of the simulators' traps (docs/nmodl.md), that
// a file's text shows before it is lowered.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_LINT_H_
#define MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_LINT_H_

#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

void Lint(Instance& instance);

// Whether modcc fails to differentiate this text, by any variable.
bool HasUnknownDerivative(const nmodl::Module& module,
                          const nmodl::Expression& expression);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_LINT_H_
