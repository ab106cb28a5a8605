#include "mechfuse/runtime/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/ctrl_c.h"
#include "mechfuse/runtime/descriptor.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

constexpr std::chrono::milliseconds kLongestNap(20);

// Runs its arguments, and prints their status on a last line.
constexpr char kReportStatus[] = R"("$@"; printf '\n%d' $?)";

absl::StatusOr<pid_t> Spawn(std::vector<std::string> command,
                            const Descriptor& output) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.number(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                   O_RDONLY, 0);
  // It inherits neither this thread's blocked signals nor an ignored SIGCHLD.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(&attributes, &signals);

  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, &attributes,
                                 arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError("run", command[0], error);
  return child;
}

// Nothing if the status went to the application, or to nobody.
std::optional<int> AwaitChild(pid_t child, const CtrlCWatch& ctrl_c) {
  const auto start = std::chrono::steady_clock::now();
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(child, &status, WNOHANG)) == 0) {
    if (!ctrl_c.status().ok()) {
      // SIGTERM first, at which a compiler removes its temporary files.
      kill(child, SIGTERM);
      std::this_thread::sleep_for(kLongestNap);
      if (waitpid(child, &status, WNOHANG) == 0) kill(child, SIGKILL);
    }
    // So the naps add at most a sixteenth to the wait.
    std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(
        (std::chrono::steady_clock::now() - start) / 16, kLongestNap));
  }
  if (ended < 0) return std::nullopt;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

absl::StatusOr<std::optional<int>> RunOnce(std::vector<std::string> command,
                                           std::string& output) {
  const CtrlCWatch ctrl_c;
  MF_RETURN_IF_ERROR(ctrl_c.status());
  // No pipe: if another thread forked now, its child would hold that open.
  const Descriptor file(memfd_create("mechfuse-output", MFD_CLOEXEC));
  if (!file) return SystemError("run", command[0], errno);
  fcntl(file.number(), F_SETFL, O_APPEND);
  MF_ASSIGN_OR_RETURN(const pid_t child, Spawn(std::move(command), file));
  const std::optional<int> status = AwaitChild(child, ctrl_c);
  MF_RETURN_IF_ERROR(ctrl_c.status());
  output = file.Read().value_or("");
  return status;
}

bool ApplicationIgnoresChildren() {
  struct sigaction action{};
  sigaction(SIGCHLD, nullptr, &action);
  return action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT) != 0;
}

}  // namespace

absl::StatusOr<Ending> RunSubprocess(const std::vector<std::string>& command) {
  Ending ending;
  if (!ApplicationIgnoresChildren()) {
    MF_ASSIGN_OR_RETURN(const std::optional<int> status,
                        RunOnce(command, ending.output));
    if (status) return Ending{*status, std::move(ending.output)};
  }
  // waitpid cannot tell the status, so a shell has to.
  std::vector<std::string> wrapped = {"/bin/sh", "-c", kReportStatus, "sh"};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  MF_RETURN_IF_ERROR(RunOnce(std::move(wrapped), ending.output).status());
  const size_t end = ending.output.rfind('\n');
  if (end == std::string::npos ||
      !absl::SimpleAtoi(ending.output.substr(end + 1), &ending.status)) {
    return absl::UnavailableError(absl::StrCat(
        "the shell that ran '", command[0], "' was ended\n", ending.output));
  }
  ending.output.resize(end);
  return ending;
}

}  // namespace mechfuse
