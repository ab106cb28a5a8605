// A compiled graph.
//
//   MF_ASSIGN_OR_RETURN(const Program program, Compile(graph));
//   MF_RETURN_IF_ERROR(program.Run(arguments));
#ifndef MECHFUSE_RUNTIME_PROGRAM_H_
#define MECHFUSE_RUNTIME_PROGRAM_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/trace/guard_counts.h"

namespace mechfuse {

struct CompileOptions {
  std::optional<Target> target;  // By default the graph's.
  // By default $MECHFUSE_ISA, or else the best that this CPU has.
  std::optional<InstructionSet> instruction_set;
  // A GPU that none of these suits gets its own cubin when it is first used.
  std::vector<std::string> cuda_architectures = {"sm_80", "sm_90"};
  // Where to look for NVRTC if neither $CUDA_HOME nor the loader has it: the
  // `lib` folders of NVIDIA's wheels, for example.
  std::vector<std::string> nvrtc_folders;
  // On validation and code generation, but not on the compiler that follows.
  WorkLimits limits;
  // The threads in a CUDA block: a multiple of 32, up to 1024. By default 128,
  // or fewer for a map that would leave part of the GPU idle.
  std::optional<int> block_size_x;
  int tiling_factor = 1;  // The points that each CUDA thread takes, up to 64.
  // The vectors that a CPU map runs at once, up to 8; 0 chooses by its body.
  int interleave = 0;
};

struct Schedule;

// The default options, with the three choices of a saved schedule that concern
// compiling: block_size_x, tiling_factor and interleave.
CompileOptions CompileOptionsFor(const Schedule& schedule);

struct RunOptions {
  // The most threads to use; 0 means DefaultThreadCount(). Results do not
  // depend on it.
  int threads = 0;
  // Setting this, from any thread, ends the run with absl::CancelledError. A
  // GPU first finishes the kernels that it has been given.
  const std::atomic<bool>* stop = nullptr;
  // If given, gets the failures of a CPU program's guards.
  trace::GuardTotals* guard_failures = nullptr;
};

// $MECHFUSE_THREADS, or else the least of $OMP_NUM_THREADS, the CPUs of the
// affinity mask, and the CPU limit of the process's cgroup.
absl::StatusOr<int> DefaultThreadCount();

struct CompiledGraph;

// A program bound to its arguments, with its transients allocated, for calling
// many times. It keeps the program alive, but not the caller's buffers. Their
// contents may change between runs; index arrays must keep their facts
// (unique, sorted). For one thread at a time.
class PreparedCall {
 public:
  PreparedCall(PreparedCall&&) noexcept;
  PreparedCall& operator=(PreparedCall&&) noexcept;
  ~PreparedCall();

  // Whether Run is sure to end so soon that nobody would need to stop it.
  bool is_brief() const;

  // Changes an argument symbol that no shape or stride uses.
  absl::Status SetSymbol(absl::string_view name, int64_t value);

  // Has the meaning and the errors of Interpret.
  absl::Status Run(const RunOptions& options = {});

 private:
  friend class Program;
  struct Frame;

  explicit PreparedCall(std::unique_ptr<Frame> frame);

  std::unique_ptr<Frame> frame_;
};

// Cheap to copy, and safe to call from several threads at once. Its code is
// unloaded when the last copy and the last prepared call have gone.
class Program {
 public:
  const Graph& graph() const;
  Target target() const;
  const std::string& source() const;

  // What a CPU program was compiled for; nothing for CUDA.
  std::optional<InstructionSet> instruction_set() const;
  // In the order of the source.
  const std::vector<std::string>& kernel_names() const;
  // By CUDA architecture; empty for the CPU.
  const std::map<std::string, std::string>& cubins() const;

  // A CUDA program takes host or device memory for each buffer. It waits for
  // the legacy default stream; the caller must finish work on any other.
  absl::Status Run(const Arguments& arguments,
                   const RunOptions& options = {}) const;
  absl::StatusOr<PreparedCall> Prepare(const Arguments& arguments) const;

 private:
  friend absl::StatusOr<Program> Compile(const Graph&, const CompileOptions&);

  explicit Program(std::shared_ptr<const CompiledGraph> compiled);

  std::shared_ptr<const CompiledGraph> compiled_;
};

// Validates `graph`, and compiles it through the cache (docs/backends.md). An
// instruction set that this CPU lacks is an error.
absl::StatusOr<Program> Compile(const Graph& graph,
                                const CompileOptions& options = {});

// The source alone, for any instruction set. Needs no compiler.
absl::StatusOr<std::string> GenerateSource(const Graph& graph,
                                           const CompileOptions& options = {});

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_PROGRAM_H_
