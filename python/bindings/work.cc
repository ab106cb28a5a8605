#include "work.h"

#include <unistd.h>

#include <chrono>
#include <future>

#include "text.h"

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

}  // namespace

void Check(const absl::Status& status) {
  if (status.ok()) return;
  // Ctrl-C also kills a compiler that we started, which is then not at fault.
  ServeSignals();
  py::set_error(py::module_::import("mechfuse._errors")
                    .attr(ErrorClassName(status.code())),
                py::cast(Text(status.message())));
  throw py::error_already_set();
}

GilRelease::~GilRelease() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Python is exiting and wants to unwind this daemon thread, which would
    // abort the process. Wait for the end instead, as Python 3.14 does.
    while (true) pause();
  }
}

void RunInterruptibly(absl::FunctionRef<absl::Status()> work,
                      std::atomic<bool>& stop,
                      const std::function<void()>& on_tick) {
  std::future<absl::Status> result = std::async(std::launch::async, work);
  const auto wait_a_tick = [&] { return result.wait_for(kTick); };
  try {
    while (WithoutGil(wait_a_tick) != std::future_status::ready) {
      ServeSignals();
      if (on_tick) on_tick();
    }
  } catch (const std::exception&) {
    stop = true;
    WithoutGil([&] { result.wait(); });
    throw;
  }
  Check(result.get());
}

}  // namespace mechfuse::python
