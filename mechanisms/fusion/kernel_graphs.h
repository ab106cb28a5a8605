// From the lowered body of a hook to its optimised graph, and from those graphs
// to the C++ source of their kernels (host/kernel.h).
#ifndef MECHFUSE_MECHANISMS_FUSION_KERNEL_GRAPHS_H_
#define MECHFUSE_MECHANISMS_FUSION_KERNEL_GRAPHS_H_

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse::fusion {

struct KernelGraph {
  Graph graph;
  std::vector<Port> ports;  // Of its EmbeddedSlots.
  std::vector<lowering::FailureSite> failure_sites;
  bool is_dense = false;  // See Kernel::dense_lanes.
  bool may_flush = false;

  // The argument that holds the site's flags.
  int SlotOf(const lowering::FailureSite& site) const;
};

using KernelGraphs = std::array<std::optional<KernelGraph>, kHooks>;

// `body` uses the containers of `model`. Arguments that `ports` lacks are
// tables and failure flags, which go in the thread's own memory.
absl::StatusOr<KernelGraph> OptimizeHook(
    const lowering::Model& model, const Block& body,
    const std::map<DataId, Port>& ports, const PassSettings& settings,
    const std::vector<std::string>& disable = {});

struct SourceOptions {
  InstructionSet set;
  std::string stem;
  int interleave = 0;
  bool is_exported = false;
  // Messages name these by position, "#0:12: ..." for "mod/na.mod:12: ...". So
  // the code holds no path, and serves the files wherever they lie.
  std::vector<std::string> files;
};

// A file that defines each as `extern "C" const KernelSet <stem><position>`.
absl::StatusOr<std::string> SourceOfKernels(
    absl::Span<const KernelGraphs> kernel_sets, const SourceOptions& options);

// As C++, where `host` is this namespace.
std::string InitializerOf(const Port& port);

// Undoes that numbering of `files`.
std::string WithFileNamed(absl::string_view message,
                          const std::vector<std::string>& files);

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_KERNEL_GRAPHS_H_
