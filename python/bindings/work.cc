#include "work.h"

#include <unistd.h>

#include <chrono>
#include <future>

#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse::python {
namespace {

constexpr std::chrono::milliseconds kTick(40);

const char* ErrorClassName(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kAlreadyExists:
      return "InputError";
    case absl::StatusCode::kNotFound:
      return "NotFoundError";
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kAborted:
      return "RunError";
    case absl::StatusCode::kResourceExhausted:
      return "LimitError";
    case absl::StatusCode::kUnimplemented:
      return "UnsupportedError";
    case absl::StatusCode::kInternal:
      return "InternalError";
    default:
      return "Error";
  }
}

void ServeSignals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// While Python exits, it unwinds a daemon thread that asks for the GIL. That
// would run destructors without the GIL, and abort the process. So the thread
// waits for the end instead, as it does from Python 3.14 on.
template <typename Call>
auto OrWaitForExit(const Call& call) {
  try {
    return call();
  } catch (...) {
    while (true) pause();
  }
}

}  // namespace

void Check(const absl::Status& status) {
  if (status.ok()) return;
  // Ctrl-C also kills a compiler that we started, which is then not at fault.
  ServeSignals();
  // An error must be printable, whatever bytes its source line holds.
  const py::bytes message(status.message().data(), status.message().size());
  py::set_error(py::module_::import("mechfuse._errors")
                    .attr(ErrorClassName(status.code())),
                message.attr("decode")("utf-8", "backslashreplace"));
  throw py::error_already_set();
}

GilRelease::~GilRelease() {
  OrWaitForExit([&] { PyEval_RestoreThread(state_); });
}

GilHold::GilHold(PyThreadState* thread) {
  OrWaitForExit([&] { PyEval_RestoreThread(thread); });
}

py::object CallBack(py::handle function, const py::tuple& arguments) {
  PyObject* const result = OrWaitForExit(
      [&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void RunInterruptibly(absl::FunctionRef<absl::Status()> work,
                      std::atomic<bool>& stop,
                      const std::function<void()>& on_tick) {
  std::future<absl::Status> result;
  const auto wait_a_tick = [&] {
    if (!result.valid()) result = StartInBackground(work);
    return result.wait_for(kTick);
  };
  try {
    while (WithoutGil(wait_a_tick) != std::future_status::ready) {
      ServeSignals();
      if (on_tick) on_tick();
    }
  } catch (const std::exception&) {
    stop = true;
    if (result.valid()) WithoutGil([&] { result.wait(); });
    throw;
  }
  Check(result.get());
}

}  // namespace mechfuse::python
