// Expressions. From loosest to tightest: `||`, `&&`, `==` and `!=`, the other
// comparisons, `+` and `-`, `*` and `/`, prefix operators, `^` (to the right).
// This is C's order, since NEURON hands comparisons to C as they are written.
#ifndef MECHFUSE_MECHANISMS_NMODL_EXPRESSION_PARSER_H_
#define MECHFUSE_MECHANISMS_NMODL_EXPRESSION_PARSER_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"

namespace mechfuse::nmodl {

Expression ParseExpression(Cursor& cursor);

// A variable, an element, a derivative or a call.
Expression ParseReference(Cursor& cursor);

// A variable or an element; a parenthesis after it is left alone.
Expression ParseSpecies(Cursor& cursor);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_EXPRESSION_PARSER_H_
