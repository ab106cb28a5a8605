// What a Program and its prepared calls share. Private to the runtime.
#ifndef MECHFUSE_RUNTIME_COMPILED_GRAPH_H_
#define MECHFUSE_RUNTIME_COMPILED_GRAPH_H_

#include <map>
#include <optional>
#include <string>

#include "absl/container/flat_hash_set.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/runtime/cuda/module.h"
#include "mechfuse/runtime/kernel_kinds.h"
#include "mechfuse/runtime/shared_library.h"
#include "mechfuse/runtime/workspace.h"

namespace mechfuse {

struct CompiledGraph {
  Graph graph;
  Target target = Target::kCpu;
  GeneratedSource source;
  absl::flat_hash_set<DataId> transients_to_zero;
  absl::flat_hash_set<SymbolId> layout_symbols;  // In shapes or strides.
  mutable LazyKinds kinds;

  // For the CPU.
  std::optional<InstructionSet> instruction_set;
  std::optional<SharedLibrary> library;
  EntryPoint* entry_point = nullptr;
  mutable WorkspacePool workspaces;

  // For CUDA.
  std::map<std::string, std::string> cubins;  // By architecture.
  cuda::Executable cuda;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_COMPILED_GRAPH_H_
