// Resolves the names in a program's statements, and checks all that module.h
// promises of them.
#ifndef MECHFUSE_MECHANISMS_NMODL_CHECKER_H_
#define MECHFUSE_MECHANISMS_NMODL_CHECKER_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"
#include "mechfuse/mechanisms/nmodl/variables.h"

namespace mechfuse::nmodl {

// Besides checking, this marks the variables that are used or assigned, and
// tells the reporter of the uses that only one dialect allows.
void CheckBlocks(const Program& program, VariableTable& variables,
                 Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_CHECKER_H_
