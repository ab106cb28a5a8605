// Runs C++ work for Python: without the GIL, open to Ctrl-C, and with a failed
// absl::Status raised as a `mechfuse.Error`.
#ifndef MECHFUSE_PYTHON_BINDINGS_WORK_H_
#define MECHFUSE_PYTHON_BINDINGS_WORK_H_

#include <atomic>
#include <functional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "module.h"

namespace mechfuse::python {

void Check(const absl::Status& status);

template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

class GilRelease {
 public:
  GilRelease() : state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease();

 private:
  PyThreadState* state_;
};

// Takes the GIL again, so that work under a GilRelease can call Python on the
// same thread. `thread` is what PyThreadState_Get gave before the release.
// Unlike pybind11's equivalents, GilHold and CallBack are safe on a daemon
// thread while Python exits.
class GilHold {
 public:
  explicit GilHold(PyThreadState* thread);
  GilHold(const GilHold&) = delete;
  GilHold& operator=(const GilHold&) = delete;
  ~GilHold() { PyEval_SaveThread(); }
};

py::object CallBack(py::handle function, const py::tuple& arguments);

// For short work that cannot be stopped.
template <typename Work>
auto WithoutGil(const Work& work) {
  const GilRelease release;
  return work();
}

// Runs `work` on another thread, while this one serves Python's signal
// handlers and calls `on_tick`, with the GIL. If either raises, sets `stop`,
// waits for `work` to end, and passes the exception on.
void RunInterruptibly(absl::FunctionRef<absl::Status()> work,
                      std::atomic<bool>& stop,
                      const std::function<void()>& on_tick = nullptr);

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_WORK_H_
