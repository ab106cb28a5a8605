// The CPU instruction sets for which code can be generated.
#ifndef MECHFUSE_CODEGEN_INSTRUCTION_SET_H_
#define MECHFUSE_CODEGEN_INSTRUCTION_SET_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace mechfuse {

enum class InstructionSet : uint8_t {
  kScalar,    // Plain C++ and libm.
  kPortable,  // The compiler's generic vectors: SSE2 on x86, NEON on Arm.
  kAvx2,      // With FMA.
  kAvx512,    // The F, DQ and VL subsets.
};

// From slowest to fastest.
inline constexpr std::array<InstructionSet, 4> kInstructionSets = {
    InstructionSet::kScalar, InstructionSet::kPortable, InstructionSet::kAvx2,
    InstructionSet::kAvx512};

// "scalar", "portable", "avx2" or "avx512".
absl::string_view Name(InstructionSet set);
std::optional<InstructionSet> InstructionSetNamed(absl::string_view name);

// The number of elements in a vector, of any type.
int Lanes(InstructionSet set);

// Whether this CPU and its operating system can run `set`.
bool HostSupports(InstructionSet set);
InstructionSet BestHostInstructionSet();

// What GCC or Clang needs to compile the vector library for `set`: language,
// floating-point rules and machine. The caller adds -O2 and the like.
std::vector<std::string> CompilerFlags(InstructionSet set);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_INSTRUCTION_SET_H_
