#include "mechfuse/codegen/instruction_set.h"

#include "absl/strings/str_split.h"

namespace mechfuse {
namespace {

struct Description {
  absl::string_view name;
  int lanes;
  absl::string_view machine_flags;
};

const Description& Describe(InstructionSet set) {
  static constexpr std::array<Description, kInstructionSets.size()> kAll = {{
      {"scalar", 1, ""},
      {"portable", 2, ""},
      {"avx2", 4, "-mavx2 -mfma"},
      {"avx512", 8, "-mavx512f -mavx512dq -mavx512vl -mfma"},
  }};
  return kAll[static_cast<size_t>(set)];
}

}  // namespace

absl::string_view Name(InstructionSet set) { return Describe(set).name; }

std::optional<InstructionSet> InstructionSetNamed(absl::string_view name) {
  for (const InstructionSet set : kInstructionSets) {
    if (Name(set) == name) return set;
  }
  return std::nullopt;
}

int Lanes(InstructionSet set) { return Describe(set).lanes; }

bool HostSupports(InstructionSet set) {
#ifdef __x86_64__
  // The builtin also checks that the system saves the wide registers.
  if (set == InstructionSet::kAvx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  }
  if (set == InstructionSet::kAvx512) {
    return HostSupports(InstructionSet::kAvx2) &&
           __builtin_cpu_supports("avx512f") &&
           __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vl");
  }
#endif
  return set == InstructionSet::kScalar || set == InstructionSet::kPortable;
}

InstructionSet BestHostInstructionSet() {
  InstructionSet best = InstructionSet::kScalar;
  for (const InstructionSet set : kInstructionSets) {
    if (HostSupports(set)) best = set;
  }
  return best;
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
