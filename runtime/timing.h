// Times a program's work alone: no allocation, and no copy to or from a GPU.
#ifndef MECHFUSE_RUNTIME_TIMING_H_
#define MECHFUSE_RUNTIME_TIMING_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/runtime/program.h"

namespace mechfuse {

// Runs `rounds` rounds, and returns the seconds of the quickest. A round runs
// the program once for each entry of `calls`, with that entry's symbols set.
// Each round starts from the values that `arguments` held on entry. Their
// buffers must be in host memory, and may be overwritten.
absl::StatusOr<double> TimeCalls(const Program& program, Arguments arguments,
                                 absl::Span<const SymbolValues> calls,
                                 int rounds, const RunOptions& options);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_TIMING_H_
