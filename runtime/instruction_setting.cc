#include "mechfuse/runtime/instruction_setting.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/cpu_detection.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {

absl::StatusOr<InstructionSet> ChooseInstructionSet(
    std::optional<InstructionSet> wanted) {
  if (wanted) return *wanted;
  const std::string setting = Setting("MECHFUSE_ISA");
  if (setting.empty()) return BestHostInstructionSet();
  if (const auto set = InstructionSetNamed(setting)) return *set;
  return absl::InvalidArgumentError(UnknownLevel(setting));
}

absl::StatusOr<InstructionSet> InstructionSetToRun(
    std::optional<InstructionSet> wanted) {
  MF_ASSIGN_OR_RETURN(const InstructionSet set, ChooseInstructionSet(wanted));
  if (HostSupports(set)) return set;
  return absl::FailedPreconditionError(absl::StrCat(
      "this CPU lacks the instruction set ", Name(set),
      "; the best that it has is ", Name(BestHostInstructionSet())));
}

}  // namespace mechfuse
