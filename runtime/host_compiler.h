// The system's C++ compiler: the first of $MECHFUSE_CXX, $CXX, c++, g++ and
// clang++. Flags in those settings that would change the code are left out.
#ifndef MECHFUSE_RUNTIME_HOST_COMPILER_H_
#define MECHFUSE_RUNTIME_HOST_COMPILER_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse {

// Only what a source marks as visible is exported.
class HostCompiler {
 public:
  using Words = std::vector<std::string>;

  struct Loaded {
    SharedLibrary library;
    bool is_cached;  // If not, the cache could not take it.
  };

  static absl::StatusOr<HostCompiler> Find();
  // Notes this compiler in the cache. On a machine with no compiler, such as a
  // cluster's node, Remembered() can then load what this one has compiled.
  void Remember() const;
  static absl::StatusOr<HostCompiler> Remembered();

  // The versions of the compiler and of the C library.
  const std::string& version() const { return version_; }

  // Compiles through the cache, and loads. `recipe` must list all that the
  // source depends on, which is then made only if there is no entry. A library
  // that will not load, or lacks the symbol `needed`, is never kept. Ctrl-C
  // gives absl::CancelledError.
  absl::StatusOr<Loaded> Load(
      const Words& recipe, const Words& flags,
      absl::FunctionRef<absl::StatusOr<std::string>()> make_source,
      const std::string& needed) const;

  // Compile gives an object file's bytes, through the cache. Link makes such
  // objects into a shared library's bytes.
  absl::StatusOr<std::string> Compile(const std::string& source,
                                      const Words& flags) const;
  absl::StatusOr<std::string> Link(const std::vector<std::string>& objects,
                                   const Words& flags) const;

 private:
  HostCompiler(Words command, std::string version);
  static absl::StatusOr<HostCompiler> Identify(const std::string& setting);
  Words Command(const Words& flags, const char* mode) const;
  Words Key(const Words& command, const Words& recipe) const;

  Words command_;
  std::string version_;
  bool is_present_ = true;
};

// The most compilers to run at once: DefaultThreadCount(), but no more than
// there are CPUs.
int MaxParallelCompiles();

// Finds the compiler, and loads `source` as HostCompiler::Load does.
absl::StatusOr<SharedLibrary> CompileAndLoad(
    const std::string& source, const std::vector<std::string>& flags,
    const std::string& needed = "");

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_HOST_COMPILER_H_
