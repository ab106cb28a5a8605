// Graph to C++ for the CPU (docs/code-generation.md).
#ifndef MECHFUSE_CODEGEN_CPU_GENERATOR_H_
#define MECHFUSE_CODEGEN_CPU_GENERATOR_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

inline constexpr int kMaxInterleave = 8;

struct CpuOptions {
  // The vectors that a map runs at once, or 0 to choose by its size.
  int interleave = 0;
  // Favours the time to compile over the time to run.
  bool runs_seldom = false;
};

// A self-contained file that exports the EntryPoint of a valid graph. Its
// caller zeroes the transients (TransientsToZero).
absl::StatusOr<GeneratedSource> GenerateCpu(const Graph& graph,
                                            InstructionSet set,
                                            const CpuOptions& options = {});

// For files that hold several graphs, each in a namespace of its own after one
// CpuPrelude. Defines `int Run(void* const* data, const i64* symbols)`, which
// takes the EmbeddedSlots, runs on the calling thread and checks no index.
absl::StatusOr<GeneratedSource> GenerateEmbeddedCpu(
    const Graph& graph, InstructionSet set, const CpuOptions& options = {});
std::string CpuPrelude(InstructionSet set);

// The flags on which the code's meaning and speed depend, for GCC or Clang.
std::vector<std::string> CpuFlags(InstructionSet set);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_GENERATOR_H_
