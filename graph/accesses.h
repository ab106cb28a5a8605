// What a piece of a graph reads and writes.
#ifndef MECHFUSE_GRAPH_ACCESSES_H_
#define MECHFUSE_GRAPH_ACCESSES_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

enum class AccessKind { kRead, kWrite, kAccumulate };

// The ranges around some place, outermost first.
using Scope = absl::InlinedVector<Range, 2>;

struct Access {
  Memlet memlet;
  AccessKind kind;
  Scope scope;  // The maps and loops around it, within the nodes examined.
  bool conditional = false;  // Under a Branch or a While, within those nodes.
  SourceLocation location;

  bool writes() const { return kind != AccessKind::kRead; }
};

// Every access in `nodes`, in program order; a tasklet's reads come before its
// writes. Includes the reads of indices, bounds and conditions.
std::vector<Access> CollectAccesses(const Graph& graph,
                                    absl::Span<const Node> nodes);

// The containers that `nodes` store to, at any depth.
absl::flat_hash_set<DataId> WrittenData(absl::Span<const Node> nodes);

// The element that a kLoad expression reads.
inline Memlet MemletOf(const Expr& load) {
  return {load.data(), load.operands};
}

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ACCESSES_H_
