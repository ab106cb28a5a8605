// What the emitters of one generated file share: its names, its kernels and
// its bounds checks.
#ifndef MECHFUSE_CODEGEN_COMMON_SOURCE_FILE_H_
#define MECHFUSE_CODEGEN_COMMON_SOURCE_FILE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/common/identifiers.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A program checks its indices, and can be stopped. Embedded code does neither:
// it runs inside a simulator, which vouches for the indices that it passes.
enum class Linkage { kProgram, kEmbedded };

class SourceFile {
 public:
  SourceFile(const Graph& graph, Target target,
             Linkage linkage = Linkage::kProgram);

  const Graph& graph() const { return graph_; }
  Target target() const { return target_; }
  bool is_embedded() const { return linkage_ == Linkage::kEmbedded; }
  template <typename Id>
  const std::string& name(Id id) const {
    return names_[id];
  }

  // Its position in the entry point's `data`, if it has one.
  std::optional<size_t> SlotOf(DataId id) const;

  // The status with which code reports that `memlet` is out of bounds.
  int FaultFor(const Memlet& memlet, const SourceLocation& location);
  bool can_fail() const { return !source_.faults.empty(); }

  // The position among the guard_lines of the first of `stores`, whose lines
  // follow each other there. Those that have no line get `otherwise`.
  int GuardLinesOf(const std::vector<Store>& stores,
                   const SourceLocation& otherwise);

  // Names the next kernel: "map_0", "tasklet_1".
  std::string NewKernelName(const Node& node);
  size_t kernel_count() const { return source_.kernel_names.size(); }
  // Names a function that is no kernel: "fallback0".
  std::string NewFunctionName(absl::string_view stem) {
    return absl::StrCat(stem, functions_++);
  }
  void AddFunction(const CodeWriter& function);

  // Declares the graph's containers and symbols, from the entry point's
  // parameters `data` and `symbols`, and the variable `status`.
  void UnpackArguments(CodeWriter& out) const;
  // Two parts of that, for a function that has a parameter for each argument.
  void DeclareScalarTransients(CodeWriter& out) const;
  void DeclareVariables(CodeWriter& out) const;
  // "const double* __restrict__", for a parameter.
  std::string PointerType(DataId id, bool is_written) const;

  // The whole file: a banner, `prelude` and the functions.
  GeneratedSource Finish(absl::string_view prelude) &&;

 private:
  const Graph& graph_;
  Target target_;
  Linkage linkage_;
  Identifiers names_;
  absl::flat_hash_map<DataId, size_t> slots_;
  GeneratedSource source_;
  absl::flat_hash_map<std::string, int> fault_statuses_;
  absl::flat_hash_map<const void*, int> first_guard_lines_;
  int functions_ = 0;
};

// What `node` is for and where it comes from, for a comment; may be empty.
std::string Caption(const Node& node);

// Locals live on a thread's stack, which CUDA limits to this size.
inline constexpr int64_t kMaxLocalBytes = 512 * 1024;
absl::Status CheckLocalsFit(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_SOURCE_FILE_H_
