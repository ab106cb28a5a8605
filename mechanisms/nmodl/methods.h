// Which METHODs there are, and which blocks each can SOLVE.
#ifndef MECHFUSE_MECHANISMS_NMODL_METHODS_H_
#define MECHFUSE_MECHANISMS_NMODL_METHODS_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

// To add a METHOD, give it a value here, a row in methods.cc and a case in
// lowering/solvers/solvers.cc. docs/architecture.md lists the rest.
enum class Method {
  kNone,  // The SOLVE names none, or an unsupported one.
  kCnexp,
  kDerivimplicit,
  kEuler,
  kRunge,
  kSparse,
  kStochastic,
  kCvode,  // after_cvode and its kin, which matter only to a variable step.
  kSimeq,
  kNewton,
};

Method MethodOf(const Solve& solve);

// Checks that `solve` suits `target`, the block that it names.
void CheckMethod(const Solve& solve, const Block& target, Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_METHODS_H_
