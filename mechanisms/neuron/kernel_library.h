// The compiled code of the host inside NEURON, from the cache or else from the
// compiler: the kernels, and the two libraries that need NEURON's headers.
#ifndef MECHFUSE_MECHANISMS_NEURON_KERNEL_LIBRARY_H_
#define MECHFUSE_MECHANISMS_NEURON_KERNEL_LIBRARY_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/mechanisms/fusion/owned_kernel_set.h"
#include "mechfuse/mechanisms/neuron/step_source.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse::nrn {

// The members of a group, or one mechanism. An ion has none.
using Recipe = std::vector<Ingredient>;

// The folder that has NEURON's `include` and `lib`, and the release in it.
struct Installation {
  std::string prefix;
  std::string release;
};

class KernelLibrary {
 public:
  KernelLibrary(HostCompiler compiler, InstructionSet set, MathMode math)
      : compiler_(std::move(compiler)), set_(set), math_(math) {}

  MathMode math() const { return math_; }

  // `folder` is "inside" or "inside/solver". The library exports `symbol`.
  absl::StatusOr<SharedLibrary> LoadInside(const Installation& neuron,
                                           absl::string_view folder,
                                           const std::string& symbol) const;

  // The kernels for each recipe. Those that the cache lacks compile side by
  // side, with a line of progress for each on standard error. A refusal is an
  // absl::UnimplementedError, and is cached like a kernel.
  std::vector<absl::StatusOr<const fusion::KernelSet*>> Get(
      absl::Span<const Recipe> recipes);

 private:
  using Loaded = absl::StatusOr<std::unique_ptr<fusion::OwnedKernelSet>>;

  using Missing = std::vector<std::pair<const Recipe*, Loaded*>>;

  void Compile(const Missing& missing) const;
  HostCompiler::Words KeyOf(const Recipe& recipe) const;
  // Calls `announce` before it compiles. If that fails, so does this.
  Loaded Load(const Recipe& recipe, absl::FunctionRef<absl::Status()> announce,
              const std::vector<std::string>& disable = {}) const;
  absl::StatusOr<std::string> SourceOf(
      const Recipe& recipe, const std::vector<std::string>& disable) const;

  const HostCompiler compiler_;
  const InstructionSet set_;
  const MathMode math_;
  std::map<HostCompiler::Words, Loaded> loaded_;
};

// "hh", "Ih, NaTa_t" or "ions".
std::string NameOf(const Recipe& recipe);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_KERNEL_LIBRARY_H_
