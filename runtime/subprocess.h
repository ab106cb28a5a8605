// Runs another program, and waits for it.
#ifndef MECHFUSE_RUNTIME_SUBPROCESS_H_
#define MECHFUSE_RUNTIME_SUBPROCESS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace mechfuse {

struct Ending {
  int status = 0;      // As a shell gives it: 128 + N after signal N.
  std::string output;  // All that it printed, on both streams.
};

// No shell expands the words of `command`. Ctrl-C ends the program, and gives
// absl::CancelledError.
absl::StatusOr<Ending> RunSubprocess(const std::vector<std::string>& command);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_SUBPROCESS_H_
