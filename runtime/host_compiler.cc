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
#include "absl/types/span.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

using Words = HostCompiler::Words;

constexpr size_t kMaxShownOutput = 8000;
constexpr char kRememberedFile[] = "last-compiler";

Words Extended(Words command, const Words& more) {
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
absl::StatusOr<std::string> OutputOf(Words command) {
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

absl::StatusOr<std::string> Build(Words command,
                                  absl::Span<const std::string> inputs,
                                  absl::string_view extension,
                                  const Words& after = {}) {
  MF_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  for (size_t k = 0; k < inputs.size(); ++k) {
    command.push_back(folder.path() / absl::StrCat("input", k, extension));
    MF_RETURN_IF_ERROR(WriteAtomically(command.back(), inputs[k]));
  }
  const std::string output = folder.path() / "output";
  MF_RETURN_IF_ERROR(
      OutputOf(Extended(Extended(command, after), {"-o", output})).status());
  return ReadBytes(output);
}

absl::StatusOr<SharedLibrary> Open(const Artifact& artifact) {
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

HostCompiler::HostCompiler(Words command, std::string version)
    : command_(std::move(command)), version_(std::move(version)) {}

// `setting` is a path, which may hold spaces, or words such as "ccache g++".
absl::StatusOr<HostCompiler> HostCompiler::Identify(
    const std::string& setting) {
  Words command = absl::StrSplit(setting, ' ', absl::SkipEmpty());
  if (command.empty() || access(setting.c_str(), X_OK) == 0) {
    command = {setting};
  }
  MF_ASSIGN_OR_RETURN(std::string version,
                      OutputOf(Extended(command, {"--version"})));
  return HostCompiler(std::move(command), std::move(version));
}

absl::StatusOr<HostCompiler> HostCompiler::Find() {
  constexpr absl::string_view kAdvice =
      "\nInstall one (on Debian or Ubuntu: sudo apt-get install g++), or set "
      "MECHFUSE_CXX to its path.";
  for (const char* variable : {"MECHFUSE_CXX", "CXX"}) {
    if (Setting(variable).empty()) continue;
    absl::StatusOr<HostCompiler> compiler = Identify(Setting(variable));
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

void HostCompiler::Remember() const {
  const std::filesystem::path folder = CacheFolder();
  const std::string note =
      absl::StrCat(absl::StrJoin(command_, "\t"), "\n", version_);
  if (folder.empty() ||
      ReadBytes(folder / kRememberedFile).value_or("") == note) {
    return;
  }
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  WriteAtomically(folder / kRememberedFile, note).IgnoreError();
}

absl::StatusOr<HostCompiler> HostCompiler::Remembered() {
  if (CacheFolder().empty()) return absl::NotFoundError("there is no cache");
  MF_ASSIGN_OR_RETURN(const std::string note,
                      ReadBytes(CacheFolder() / kRememberedFile));
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(note, absl::MaxSplits('\n', 1));
  HostCompiler compiler(absl::StrSplit(parts.first, '\t'), parts.second);
  compiler.is_present_ = false;
  return compiler;
}

Words HostCompiler::Command(const Words& flags, const char* mode) const {
  return Extended(Extended(command_, flags),
                  {mode, "-fPIC", "-fvisibility=hidden", "-pipe"});
}

Words HostCompiler::Key(const Words& command, const Words& recipe) const {
  utsname system{};
  uname(&system);
  return Extended(Extended(command, {version_, system.machine}), recipe);
}

absl::StatusOr<HostCompiler::Loaded> HostCompiler::Load(
    const Words& recipe, const Words& flags,
    absl::FunctionRef<absl::StatusOr<std::string>()> make_source) const {
  const Words command = Command(flags, "-shared");
  MF_ASSIGN_OR_RETURN(
      const Artifact artifact,
      BuildThroughCache(
          Key(command, recipe), ".so", [&]() -> absl::StatusOr<std::string> {
            if (!is_present_) {
              return absl::FailedPreconditionError(
                  "it is not in the cache, and there is no compiler");
            }
            MF_ASSIGN_OR_RETURN(const std::string source, make_source());
            return Build(command, {source}, ".cc");
          }));
  MF_ASSIGN_OR_RETURN(SharedLibrary library, Open(artifact));
  return Loaded{std::move(library), !artifact.path.empty()};
}

absl::StatusOr<std::string> HostCompiler::Compile(const std::string& source,
                                                  const Words& flags) const {
  const Words command = Command(flags, "-c");
  MF_ASSIGN_OR_RETURN(Artifact artifact,
                      BuildThroughCache(Key(command, {source}), ".o", [&] {
                        return Build(command, {source}, ".cc");
                      }));
  return std::move(artifact.bytes);
}

absl::StatusOr<std::string> HostCompiler::Link(
    const std::vector<std::string>& objects, const Words& flags) const {
  return Build(Command({}, "-shared"), objects, ".o", flags);
}

absl::StatusOr<SharedLibrary> CompileAndLoad(
    const std::string& source, const std::vector<std::string>& flags) {
  MF_ASSIGN_OR_RETURN(const HostCompiler compiler, HostCompiler::Find());
  MF_ASSIGN_OR_RETURN(HostCompiler::Loaded loaded,
                      compiler.Load({source}, flags, [&] { return source; }));
  return std::move(loaded.library);
}

}  // namespace mechfuse
