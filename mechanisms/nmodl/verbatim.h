// VERBATIM blocks hold C, which mechfuse never compiles. Most published ones
// say only a few things, and those are understood: comments, an #include of a
// standard header, a version string, `return 0;` and `cai = _ion_cai;`.
#ifndef MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_
#define MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"

namespace mechfuse::nmodl {

// The Return and IonReload statements of the VERBATIM block at the cursor.
// Reports the first line of any other C.
Body ParseVerbatim(Cursor& cursor);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_VERBATIM_H_
