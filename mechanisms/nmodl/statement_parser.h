// Statements. Line ends mean nothing: one ends where the next begins.
#ifndef MECHFUSE_MECHANISMS_NMODL_STATEMENT_PARSER_H_
#define MECHFUSE_MECHANISMS_NMODL_STATEMENT_PARSER_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"

namespace mechfuse::nmodl {

// `{ statements }`, leaving out those with errors. The kind of the enclosing
// block decides what `~` starts.
Body ParseBody(Cursor& cursor, BlockKind block);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_STATEMENT_PARSER_H_
