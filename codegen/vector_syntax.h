// Types and operations on vectors, as text that uses simd/simd.h.
#ifndef MECHFUSE_CODEGEN_VECTOR_SYNTAX_H_
#define MECHFUSE_CODEGEN_VECTOR_SYNTAX_H_

#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

// The vector library, and the forms of access that VectorEmitter adds to it.
// Follows ScalarPrelude.
std::string VectorPrelude(InstructionSet set);

absl::string_view VectorTypeName(DataType type);

// The library's function for `op`, kCast or later, with a result of `type`.
std::string VectorFunction(Op op, DataType type);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_VECTOR_SYNTAX_H_
