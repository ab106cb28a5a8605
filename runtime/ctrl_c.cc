#include "mechfuse/runtime/ctrl_c.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <mutex>

namespace mechfuse {
namespace {

std::atomic<uint64_t> presses = 0;
thread_local const CtrlCWatch* innermost_watch = nullptr;

std::mutex watch_mutex;  // For the next two.
int watches = 0;
struct sigaction displaced_action;

void NotePress(int signal, siginfo_t* info, void* context) {
  ++presses;
  if ((displaced_action.sa_flags & SA_SIGINFO) != 0) {
    displaced_action.sa_sigaction(signal, info, context);
  } else {
    displaced_action.sa_handler(signal);
  }
}

struct sigaction CurrentAction() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  return action;
}

}  // namespace

CtrlCWatch::CtrlCWatch()
    : outer_(innermost_watch),
      presses_before_(outer_ ? outer_->presses_before_ : presses.load()) {
  [[maybe_unused]] static const int once =
      pthread_atfork([] { watch_mutex.lock(); }, [] { watch_mutex.unlock(); },
                     [] {
                       watches = 0;  // They were other threads'.
                       watch_mutex.unlock();
                     });
  innermost_watch = this;
  const std::lock_guard lock(watch_mutex);
  struct sigaction action = CurrentAction();
  if (watches++ > 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || action.sa_sigaction == NotePress) {
    return;
  }
  displaced_action = action;
  action.sa_sigaction = NotePress;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

CtrlCWatch::~CtrlCWatch() {
  innermost_watch = outer_;
  const std::lock_guard lock(watch_mutex);
  if (--watches == 0 && CurrentAction().sa_sigaction == NotePress) {
    sigaction(SIGINT, &displaced_action, nullptr);
  }
}

absl::Status CtrlCWatch::status() const {
  return presses == presses_before_
             ? absl::OkStatus()
             : absl::CancelledError("compiling was interrupted");
}

}  // namespace mechfuse
