// What a Program and its prepared calls share. Private to the runtime.
#ifndef MECHFUSE_RUNTIME_COMPILED_GRAPH_H_
#define MECHFUSE_RUNTIME_COMPILED_GRAPH_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/binder.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/runtime/cuda/module.h"
#include "mechfuse/runtime/kernel_kinds.h"
#include "mechfuse/runtime/shared_library.h"
#include "mechfuse/runtime/workspace.h"

namespace mechfuse {

// What the next call can skip, if it is like the last.
struct LastCall {
  Binder binder;
  std::optional<std::vector<int64_t>> judged_symbols;
  bool is_brief = false;  // With those.
};

struct CompiledGraph {
  Graph graph;
  Target target = Target::kCpu;
  GeneratedSource source;
  std::vector<DataId> arguments;
  std::vector<DataId> transients;
  std::vector<SymbolId> symbols;  // The arguments among them.
  absl::flat_hash_set<DataId> transients_to_zero;
  absl::flat_hash_set<SymbolId> layout_symbols;  // In shapes or strides.
  mutable LazyKinds kinds;

  // For the CPU.
  std::optional<InstructionSet> instruction_set;
  std::optional<SharedLibrary> library;
  std::vector<const char*> guard_lines;  // Those of `source`.
  EntryPoint* entry_point = nullptr;
  mutable WorkspacePool workspaces;
  mutable Spare<LastCall> last_call;

  // For CUDA.
  std::map<std::string, std::string> cubins;  // By architecture.
  cuda::Executable cuda;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_COMPILED_GRAPH_H_
