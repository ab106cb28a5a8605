// The vector library as text, so that generated source needs no include path.
#ifndef MECHFUSE_CODEGEN_CPU_SIMD_LIBRARY_H_
#define MECHFUSE_CODEGEN_CPU_SIMD_LIBRARY_H_

#include <string>

#include "mechfuse/codegen/instruction_set.h"

namespace mechfuse {

// All that simd/simd.h offers on `set`, for the top of a source file that is
// compiled with CompilerFlags(set).
std::string SimdLibraryText(InstructionSet set);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_SIMD_LIBRARY_H_
