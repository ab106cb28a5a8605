// FUNCTION_TABLE: a function whose values the host gives on a grid. Between the
// nodes it is multilinear, and beyond them constant.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_FUNCTION_TABLES_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_FUNCTION_TABLES_H_

#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

inline constexpr int kMaxFunctionTableArguments = 4;

void DeclareFunctionTables(Instance& instance);

Term LookUpFunctionTable(Translator& translator, const nmodl::Block& table,
                         absl::Span<const Term> point);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_FUNCTION_TABLES_H_
