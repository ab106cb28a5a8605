#include "mechfuse/runtime/host_compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

using Command = std::vector<std::string>;

constexpr size_t kMaxShownOutput = 8000;

Command Extended(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

std::string ReadUntilClosed(int pipe) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (const ssize_t size = read(pipe, buffer.data(), buffer.size())) {
    if (size < 0 && errno != EINTR) break;
    if (size > 0) text.append(buffer.data(), static_cast<size_t>(size));
  }
  return text;
}

// Runs `command` with no shell, and returns all that it printed.
absl::StatusOr<std::string> OutputOf(Command command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) {
    return SystemError("run", command[0], errno);
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                   O_RDONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr,
                                 arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);
  std::string output = error == 0 ? ReadUntilClosed(pipe[0]) : "";
  close(pipe[0]);
  if (error != 0) return SystemError("run", command[0], error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (status == 0) return output;
  return absl::InternalError(absl::StrCat(
      "the compiler ",
      WIFEXITED(status)
          ? absl::StrCat("failed with status ", WEXITSTATUS(status))
          : absl::StrCat("was ended by signal ", WTERMSIG(status)),
      ": ", absl::StrJoin(command, " "), "\n",
      output.substr(0, kMaxShownOutput)));
}

struct Compiler {
  Command command;
  std::string version;
};

// `setting` is a path, which may hold spaces, or words such as "ccache g++".
absl::StatusOr<Compiler> Identify(const std::string& setting) {
  Command command = absl::StrSplit(setting, ' ', absl::SkipEmpty());
  if (command.empty() || access(setting.c_str(), X_OK) == 0) {
    command = {setting};
  }
  MF_ASSIGN_OR_RETURN(std::string version,
                      OutputOf(Extended(command, {"--version"})));
  return Compiler{std::move(command), std::move(version)};
}

absl::StatusOr<Compiler> FindCompiler() {
  constexpr absl::string_view kAdvice =
      "\nInstall one (on Debian or Ubuntu: sudo apt-get install g++), or set "
      "MECHFUSE_CXX to its path.";
  for (const char* variable : {"MECHFUSE_CXX", "CXX"}) {
    if (Setting(variable).empty()) continue;
    absl::StatusOr<Compiler> compiler = Identify(Setting(variable));
    if (compiler.ok()) return compiler;
    return absl::FailedPreconditionError(
        absl::StrCat(variable, " does not name a working C++ compiler: ",
                     compiler.status().message(), kAdvice));
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    if (auto compiler = Identify(name); compiler.ok()) return compiler;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "found no C++ compiler: none of c++, g++ and clang++ is on the PATH.",
      kAdvice));
}

absl::StatusOr<std::string> Build(const Command& command,
                                  const std::string& source) {
  MF_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string input = folder.path() / "program.cc";
  const std::string output = folder.path() / "program.so";
  MF_RETURN_IF_ERROR(WriteAtomically(input, source));
  MF_RETURN_IF_ERROR(
      OutputOf(Extended(command, {input, "-o", output})).status());
  return ReadBytes(output);
}

absl::StatusOr<SharedLibrary> Load(const Artifact& artifact) {
  if (!artifact.path.empty()) {
    // This fails if the cache's file system forbids execution.
    absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(artifact.path);
    if (library.ok()) return library;
  }
  MF_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string copy = folder.path() / "program.so";
  MF_RETURN_IF_ERROR(WriteAtomically(copy, artifact.bytes));
  return SharedLibrary::Open(copy);
}

}  // namespace

absl::StatusOr<SharedLibrary> CompileAndLoad(
    const std::string& source, const std::vector<std::string>& flags) {
  MF_ASSIGN_OR_RETURN(const Compiler compiler, FindCompiler());
  const Command command =
      Extended(Extended(compiler.command, flags),
               {"-shared", "-fPIC", "-fvisibility=hidden", "-pipe"});
  utsname system{};
  uname(&system);
  MF_ASSIGN_OR_RETURN(
      const Artifact artifact,
      BuildThroughCache(
          Extended(command, {compiler.version, system.machine, source}), ".so",
          [&] { return Build(command, source); }));
  return Load(artifact);
}

}  // namespace mechfuse
