// Types and operations on vectors, as text that uses simd/simd.h.
#ifndef MECHFUSE_CODEGEN_CPU_VECTOR_SYNTAX_H_
#define MECHFUSE_CODEGEN_CPU_VECTOR_SYNTAX_H_

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

// The text of simd/simd.h, for a file that is compiled with CompilerFlags(set).
std::string SimdLibraryText(InstructionSet set);
// That, and the forms of access that VectorEmitter adds. Follows ScalarPrelude.
std::string VectorPrelude(InstructionSet set);

absl::string_view VectorTypeName(DataType type, bool is_pair = false);

template <typename... Arguments>
std::string CallText(absl::string_view function,
                     const Arguments&... arguments) {
  return absl::StrCat(function, "(",
                      absl::StrJoin({absl::string_view(arguments)...}, ", "),
                      ")");
}

// Any operand as one part's vector, and as that of a pair of parts.
std::string AsVector(const Operand& operand);
std::string AsPair(const Operand& operand);

// The library's function for `op`, no leaf, with a result of `type`.
std::string VectorFunction(Op op, DataType type);
// The library's function for a reduction, as a function object.
std::string CombiningBy(Op reduction);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_VECTOR_SYNTAX_H_
