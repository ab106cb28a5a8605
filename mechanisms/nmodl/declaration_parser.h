// The blocks that declare rather than compute. Each function starts at the
// opening brace.
#ifndef MECHFUSE_MECHANISMS_NMODL_DECLARATION_PARSER_H_
#define MECHFUSE_MECHANISMS_NMODL_DECLARATION_PARSER_H_

#include <vector>

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"
#include "mechfuse/mechanisms/nmodl/units.h"

namespace mechfuse::nmodl {

void ParseNeuronBlock(Cursor& cursor, Interface& interface);

void ParseUnitsBlock(Cursor& cursor, UnitTable& units,
                     std::vector<Declaration>& declarations);

// PARAMETER, ASSIGNED, STATE, CONSTANT, INDEPENDENT or WHITE_NOISE.
void ParseVariableBlock(Cursor& cursor, Section section,
                        std::vector<Declaration>& declarations);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_DECLARATION_PARSER_H_
