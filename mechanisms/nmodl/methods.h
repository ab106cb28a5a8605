// Which METHODs there are, and which blocks each can SOLVE.
#ifndef MECHFUSE_MECHANISMS_NMODL_METHODS_H_
#define MECHFUSE_MECHANISMS_NMODL_METHODS_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

// Checks that `solve` suits `target`, the block that it names.
void CheckMethod(const Solve& solve, const Block& target, Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_METHODS_H_
