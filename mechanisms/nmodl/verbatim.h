// VERBATIM blocks hold C, which mechfuse never compiles. Most published ones
// say only a few things, and those are understood: comments, an #include of a
// standard header, `return 0;` and `cai = _ion_cai;`.
#ifndef MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_
#define MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/lexer.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

// The Return and IonReload statements of a kVerbatim token. Reports the first
// line of any other C.
Body ParseVerbatim(const Token& verbatim, Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_
