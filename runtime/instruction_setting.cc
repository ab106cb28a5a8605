#include "mechfuse/runtime/instruction_setting.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {

absl::StatusOr<InstructionSet> ChooseInstructionSet(
    std::optional<InstructionSet> wanted) {
  if (wanted) return *wanted;
  const std::string setting = Setting("MECHFUSE_ISA");
  if (setting.empty()) return BestHostInstructionSet();
  if (const auto set = InstructionSetNamed(setting)) return *set;
  std::string message =
      absl::StrCat("MECHFUSE_ISA is '", setting, "', which is not one of:");
  for (const InstructionSet set : kInstructionSets) {
    absl::StrAppend(&message, " ", Name(set));
  }
  return absl::InvalidArgumentError(message);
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
