// The parameters of a kernel: the function for one map or tasklet of a state.
#ifndef MECHFUSE_CODEGEN_COMMON_KERNEL_SIGNATURE_H_
#define MECHFUSE_CODEGEN_COMMON_KERNEL_SIGNATURE_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/common/source_file.h"

namespace mechfuse {

// False for an iterator that no range of `scope` binds.
bool HasValueIn(const Graph& graph, const Scope& scope, SymbolId symbol);

// The containers that `nodes` use, and the symbols that have a value in
// `scope`. Those include the extents of `locals`.
struct Uses {
  std::map<std::string, DataId> data;
  std::map<std::string, SymbolId> symbols;
};
Uses UsesOf(const SourceFile& file, absl::Span<const Node> nodes,
            const Scope& scope, absl::Span<const DataId> locals = {});

struct KernelSignature {
  // The limits of the node's ranges, then its containers and symbols. The
  // caller has evaluated `limits`, and is inside the ranges of `scope`. A
  // kernel that `takes_table` finds its containers in the entry point's `data`
  // instead.
  static KernelSignature Of(const SourceFile& file, const Node& node,
                            absl::Span<const Limits> limits, const Scope& scope,
                            bool takes_table = false);

  void Add(absl::string_view type, absl::string_view name,
           absl::string_view argument);

  std::vector<std::string> parameters;    // As the kernel declares them.
  std::vector<std::string> arguments;     // As the caller passes them.
  std::vector<std::string> declarations;  // Of what is in the table.
  std::vector<Limits> limits;             // As the kernel names them.
  std::vector<DataId> data;               // In the order of the parameters.
  std::vector<SymbolId> symbols;          // Likewise.
  // On the CPU, the scalars that the node only reads. The compiler then knows
  // that what depends on them alone can leave the loop.
  absl::flat_hash_set<DataId> by_value;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_KERNEL_SIGNATURE_H_
