// Types, constants and operations on single values, as C++ and CUDA text with
// the meaning of graph/ops.h.
#ifndef MECHFUSE_CODEGEN_COMMON_SCALAR_SYNTAX_H_
#define MECHFUSE_CODEGEN_COMMON_SCALAR_SYNTAX_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Defines the types and the functions of namespace `mf` that such text uses.
// It includes no header.
std::string ScalarPrelude(Target target);

absl::string_view TypeName(DataType type);
// Of its elements. A bool in memory is a byte, which a caller may have set to
// more than 1.
absl::string_view StoredTypeName(const Data& data);
std::string Literal(Value value);

// `text`, in parentheses unless it is a single term.
std::string Enclosed(absl::string_view text);

// The C++ operator for `op`; empty if there is none.
absl::string_view OperatorFor(Op op);

// `op`, which is no leaf, with a result of type `type`. On the CPU,
// signed integers wrap because of -fwrapv; NVRTC has no such flag.
std::string ScalarOperation(Target target, Op op, DataType type,
                            absl::Span<const std::string> operands);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_SCALAR_SYNTAX_H_
