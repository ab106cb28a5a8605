// Graph to C++ for the CPU (adr/0006).
#ifndef MECHFUSE_CODEGEN_CPU_H_
#define MECHFUSE_CODEGEN_CPU_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/codegen/entry_point.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A self-contained file that exports the EntryPoint of a valid graph. Its
// caller zeroes the transients (initialization.h).
absl::StatusOr<GeneratedSource> GenerateCpu(const Graph& graph,
                                            InstructionSet set);

// The flags on which that file's meaning and speed depend, for GCC or Clang.
std::vector<std::string> CpuFlags(InstructionSet set);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_H_
