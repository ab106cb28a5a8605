// Times a program's work alone: no allocation, and no copy to or from a GPU.
#ifndef MECHFUSE_RUNTIME_TIMING_H_
#define MECHFUSE_RUNTIME_TIMING_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/runtime/program.h"

namespace mechfuse {

// The least seconds that a round takes, of so many.
// A round starts from the values that `arguments` came with, which
// are in host memory and may be changed. It makes a call for each of `calls`,
// with those symbols set.
absl::StatusOr<double> TimeCalls(const Program& program, Arguments arguments,
                                 absl::Span<const SymbolValues> calls,
                                 int rounds, const RunOptions& options);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_TIMING_H_
