// Which instruction sets this CPU has. Built catalogues carry a copy, so it
// uses only the standard library. A level is a position in kInstructionSets
// (instruction_set.h), and a CPU that has one level has all those below.
#ifndef MECHFUSE_CODEGEN_CPU_DETECTION_H_
#define MECHFUSE_CODEGEN_CPU_DETECTION_H_

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace mechfuse {

inline constexpr std::array<const char*, 4> kLevelNames = {"scalar", "portable",
                                                           "avx2", "avx512"};

inline std::optional<size_t> LevelNamed(std::string_view name) {
  for (size_t level = 0; level < kLevelNames.size(); ++level) {
    if (name == kLevelNames[level]) return level;
  }
  return std::nullopt;
}

inline size_t LevelOfHost() {
#ifdef __x86_64__
  // The builtin also checks that the system saves the wide registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool has_avx512 = __builtin_cpu_supports("avx512f") &&
                            __builtin_cpu_supports("avx512dq") &&
                            __builtin_cpu_supports("avx512vl");
    return *LevelNamed(has_avx512 ? "avx512" : "avx2");
  }
#endif
  return *LevelNamed("portable");
}

// The error for a value of $MECHFUSE_ISA that names no level.
inline std::string UnknownLevel(const std::string& setting) {
  std::string text = "MECHFUSE_ISA is '" + setting + "', which is not one of:";
  for (const char* name : kLevelNames) text.append(" ").append(name);
  return text;
}

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_DETECTION_H_
