// Lets Ctrl-C end a wait for the compiler or the cache, on any thread. Python's
// own handler only sets a flag, which Arbor's threads cannot read.
#ifndef MECHFUSE_RUNTIME_CTRL_C_H_
#define MECHFUSE_RUNTIME_CTRL_C_H_

#include <cstdint>

#include "absl/status/status.h"

namespace mechfuse {

// While one exists, SIGINT is noted on its way to the application's handler. If
// the application ignores the signal or dies of it, nothing changes.
class CtrlCWatch {
 public:
  CtrlCWatch();
  CtrlCWatch(const CtrlCWatch&) = delete;
  CtrlCWatch& operator=(const CtrlCWatch&) = delete;
  ~CtrlCWatch();

  // absl::CancelledError if the signal has come since this thread's outermost
  // watch began.
  absl::Status status() const;

 private:
  const CtrlCWatch* outer_;
  uint64_t presses_before_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_CTRL_C_H_
