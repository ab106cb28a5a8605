// Evaluates single expressions, without running the interpreter.
#ifndef MECHFUSE_GRAPH_EVALUATION_H_
#define MECHFUSE_GRAPH_EVALUATION_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/graph/expr.h"

namespace mechfuse {

// The value of `expr`, given its operands' values. Not for a symbol or a load.
Value ValueFrom(const Expr& expr, absl::Span<const Value> operands);

// The value of `root`, where `input` gives the value of each symbol and load.
// Returns nothing if `input` does not know one of them.
std::optional<Value> ValueGiven(
    const ExprPool& exprs, ExprId root,
    absl::FunctionRef<std::optional<Value>(const Expr&)> input);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_EVALUATION_H_
