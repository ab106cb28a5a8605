#include "mechfuse/runtime/host_compiler.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/runtime/subprocess.h"
#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse {
namespace {

using Words = HostCompiler::Words;

constexpr size_t kMaxShownOutput = 8000;
constexpr char kRememberedFile[] = "last-compiler";

// Ends each source, for the flags that a wrapper script puts after ours.
constexpr absl::string_view kArithmeticCheck = R"(
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || \
    defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    defined(__NO_SIGNED_ZEROS__) || __FLT_EVAL_METHOD__ == 2
#error "this compiler adds a flag such as -ffast-math, which changes results; set MECHFUSE_CXX to a plain g++ or clang++"
#endif
static_assert(sizeof(0.1) == 8, "this compiler adds -fsingle-precision-constant; set MECHFUSE_CXX to a plain g++ or clang++");
)";

Words Extended(Words command, const Words& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

// Whether a word of $CXX chooses optimisation, arithmetic or instructions.
// Results depend on those, and so does which hosts can run an entry.
bool ShapesCode(absl::string_view word) {
  const auto starts_with_any = [&](std::initializer_list<const char*> starts) {
    return std::any_of(starts.begin(), starts.end(), [&](const char* start) {
      return absl::StartsWith(word, start);
    });
  };
  // A bare -f or -m is a launcher's, as in "python -m ziglang c++".
  return word != "-f" && word != "-m" && starts_with_any({"-O", "-f", "-m"}) &&
         !starts_with_any({"-fuse-ld", "-fsanitize", "-fno-sanitize",
                           "-fno-omit-frame-pointer"});
}

// A library may need the glibc against which it was linked, or a later one.
std::string LibcVersion() {
  std::array<char, 64> text{};
  confstr(_CS_GNU_LIBC_VERSION, text.data(), text.size());
  return text.data();
}

// All that `command` printed.
absl::StatusOr<std::string> OutputOf(const Words& command) {
  MF_ASSIGN_OR_RETURN(Ending ending, RunSubprocess(command));
  if (ending.status == 0) return std::move(ending.output);
  const int signal = ending.status - 128;
  if (signal == SIGINT) {
    return absl::CancelledError("the compiler was interrupted");
  }
  return absl::InternalError(
      absl::StrCat("the compiler ",
                   signal > 0 && signal < NSIG
                       ? absl::StrCat("was ended by signal ", signal)
                       : absl::StrCat("failed with status ", ending.status),
                   ": ", absl::StrJoin(command, " "), "\n",
                   ending.output.substr(0, kMaxShownOutput)));
}

absl::StatusOr<std::string> Build(Words command,
                                  absl::Span<const std::string> inputs,
                                  absl::string_view extension,
                                  const Words& after = {}) {
  MF_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  for (size_t k = 0; k < inputs.size(); ++k) {
    command.push_back(folder.path() / absl::StrCat("input", k, extension));
    MF_RETURN_IF_ERROR(WriteNewFile(command.back(), inputs[k]));
  }
  const std::string output = folder.path() / "output";
  MF_RETURN_IF_ERROR(
      OutputOf(Extended(Extended(command, after), {"-o", output})).status());
  return ReadBytes(output);
}

// Drivers for C, such as gcc, compile C++ but leave these out.
Words StandardLibraries() { return {"-lstdc++", "-lm"}; }

}  // namespace

HostCompiler::HostCompiler(Words command, std::string version)
    : command_(std::move(command)), version_(std::move(version)) {}

// `setting` is a path, which may hold spaces, or words such as "ccache g++".
absl::StatusOr<HostCompiler> HostCompiler::Identify(
    const std::string& setting) {
  Words command = absl::StrSplit(setting, ' ', absl::SkipEmpty());
  std::erase_if(command, ShapesCode);
  if (command.empty() || access(setting.c_str(), X_OK) == 0) {
    command = {setting};
  }
  MF_ASSIGN_OR_RETURN(const std::string version,
                      OutputOf(Extended(command, {"--version"})));
  return HostCompiler(std::move(command), version + LibcVersion());
}

absl::StatusOr<HostCompiler> HostCompiler::Find() {
  constexpr absl::string_view kAdvice =
      "\nInstall one (on Debian or Ubuntu: sudo apt-get install g++), or set "
      "MECHFUSE_CXX to its path.";
  for (const char* variable : {"MECHFUSE_CXX", "CXX"}) {
    if (Setting(variable).empty()) continue;
    absl::StatusOr<HostCompiler> compiler = Identify(Setting(variable));
    if (compiler.ok() || absl::IsCancelled(compiler.status())) return compiler;
    return absl::FailedPreconditionError(
        absl::StrCat(variable, " does not name a working C++ compiler: ",
                     compiler.status().message(), kAdvice));
  }
  for (const char* name : {"c++", "g++", "clang++"}) {
    absl::StatusOr<HostCompiler> compiler = Identify(name);
    if (compiler.ok() || absl::IsCancelled(compiler.status())) return compiler;
  }
  return absl::FailedPreconditionError(absl::StrCat(
      "found no C++ compiler: none of c++, g++ and clang++ is on the PATH.",
      kAdvice));
}

void HostCompiler::Remember() const {
  WriteCacheNote(kRememberedFile,
                 absl::StrCat(absl::StrJoin(command_, "\t"), "\n", version_));
}

absl::StatusOr<HostCompiler> HostCompiler::Remembered() {
  const std::optional<std::string> note = ReadCacheNote(kRememberedFile);
  if (!note) return absl::NotFoundError("the cache knows of no compiler");
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(*note, absl::MaxSplits('\n', 1));
  HostCompiler compiler(absl::StrSplit(parts.first, '\t'), parts.second);
  compiler.is_present_ = false;
  return compiler;
}

Words HostCompiler::Command(const Words& flags, const char* mode) const {
  // Fast math is the default of some compilers, such as Intel's.
  return Extended(Extended(Extended(command_, {"-fno-fast-math"}), flags),
                  {mode, "-fPIC", "-fvisibility=hidden", "-pipe"});
}

Words HostCompiler::Key(const Words& command, const Words& recipe) const {
  utsname system{};
  uname(&system);
  return Extended(Extended(command, {version_, system.machine}), recipe);
}

absl::StatusOr<HostCompiler::Loaded> HostCompiler::Load(
    const Words& recipe, const Words& flags,
    absl::FunctionRef<absl::StatusOr<std::string>()> make_source,
    const std::string& needed) const {
  const Words command = Command(flags, "-shared");
  const auto build = [&]() -> absl::StatusOr<std::string> {
    if (!is_present_) {
      return absl::FailedPreconditionError(
          "it is not in the cache, and there is no compiler");
    }
    MF_ASSIGN_OR_RETURN(const std::string source, make_source());
    return Build(command, {absl::StrCat(source, kArithmeticCheck)}, ".cc",
                 StandardLibraries());
  };
  absl::StatusOr<SharedLibrary> library;
  const auto load = [&](const std::string& bytes) {
    library = SharedLibrary::FromBytes(bytes);
    if (!library.ok()) {
      return absl::UnavailableError(
          absl::StrCat("cannot load what '", absl::StrJoin(command_, " "),
                       "' compiled: ", library.status().message()));
    }
    return needed.empty() || library->Find<char>(needed.c_str()) != nullptr
               ? absl::OkStatus()
               : absl::InternalError("the compiled library lacks " + needed);
  };
  MF_ASSIGN_OR_RETURN(
      const Artifact artifact,
      BuildThroughCache(Key(command, recipe), ".so", build, load));
  return Loaded{*std::move(library), artifact.is_cached};
}

absl::StatusOr<std::string> HostCompiler::Compile(const std::string& source,
                                                  const Words& flags) const {
  const Words command = Command(flags, "-c");
  const std::string code =
      absl::StrCat(WithoutCommentLines(source), kArithmeticCheck);
  MF_ASSIGN_OR_RETURN(Artifact artifact,
                      BuildThroughCache(Key(command, {code}), ".o", [&] {
                        return Build(command, {code}, ".cc");
                      }));
  return std::move(artifact.bytes);
}

absl::StatusOr<std::string> HostCompiler::Link(
    const std::vector<std::string>& objects, const Words& flags) const {
  // These undo a wrapper's -Ofast and its kin, with which the library would
  // flush subnormal numbers in the program that loads it.
  return Build(Command({"-O2", "-fno-unsafe-math-optimizations"}, "-shared"),
               objects, ".o", Extended(flags, StandardLibraries()));
}

int MaxParallelCompiles() {
  return std::min(DefaultThreadCount().value_or(kMaxThreads), UsableCpus());
}

absl::StatusOr<SharedLibrary> CompileAndLoad(
    const std::string& source, const std::vector<std::string>& flags,
    const std::string& needed) {
  MF_ASSIGN_OR_RETURN(const HostCompiler compiler, HostCompiler::Find());
  std::string code = WithoutCommentLines(source);
  MF_ASSIGN_OR_RETURN(
      HostCompiler::Loaded loaded,
      compiler.Load({code}, flags, [&] { return code; }, needed));
  return std::move(loaded.library);
}

}  // namespace mechfuse
