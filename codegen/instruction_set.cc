#include "mechfuse/codegen/instruction_set.h"

#include "absl/strings/str_split.h"
#include "mechfuse/codegen/cpu_detection.h"

namespace mechfuse {
namespace {

struct Description {
  int lanes;
  absl::string_view machine_flags;
};

const Description& Describe(InstructionSet set) {
  static constexpr std::array<Description, kInstructionSets.size()> kAll = {{
      {1, ""},
      {2, ""},
      {4, "-mavx2 -mfma"},
      {8, "-mavx512f -mavx512dq -mavx512vl -mfma"},
  }};
  return kAll[static_cast<size_t>(set)];
}

}  // namespace

absl::string_view Name(InstructionSet set) {
  return kLevelNames[static_cast<size_t>(set)];
}

std::optional<InstructionSet> InstructionSetNamed(absl::string_view name) {
  const std::optional<size_t> level = LevelNamed(std::string(name));
  return level ? std::optional(kInstructionSets[*level]) : std::nullopt;
}

int Lanes(InstructionSet set) { return Describe(set).lanes; }

bool HostSupports(InstructionSet set) {
  return static_cast<size_t>(set) <= LevelOfHost();
}

InstructionSet BestHostInstructionSet() {
  return kInstructionSets[LevelOfHost()];
}

std::vector<std::string> CompilerFlags(InstructionSet set) {
  std::vector<std::string> flags = {"-std=c++20", "-ffp-contract=off",
                                    "-fno-math-errno"};
  for (const absl::string_view flag :
       absl::StrSplit(Describe(set).machine_flags, ' ', absl::SkipEmpty())) {
    flags.emplace_back(flag);
  }
  return flags;
}

}  // namespace mechfuse
