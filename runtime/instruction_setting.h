// The instruction set for code that is to run in this process.
#ifndef MECHFUSE_RUNTIME_INSTRUCTION_SETTING_H_
#define MECHFUSE_RUNTIME_INSTRUCTION_SETTING_H_

#include <optional>

#include "absl/status/statusor.h"
#include "mechfuse/codegen/instruction_set.h"

namespace mechfuse {

// `wanted`, or else $MECHFUSE_ISA, or else the best that this CPU has.
absl::StatusOr<InstructionSet> ChooseInstructionSet(
    std::optional<InstructionSet> wanted);

// The same, but fails if this CPU lacks it.
absl::StatusOr<InstructionSet> InstructionSetToRun(
    std::optional<InstructionSet> wanted = std::nullopt);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_INSTRUCTION_SETTING_H_
