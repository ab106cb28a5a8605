// What a piece of a graph reads and writes.
#ifndef MECHFUSE_GRAPH_ACCESSES_H_
#define MECHFUSE_GRAPH_ACCESSES_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

enum class AccessKind { kRead, kWrite, kAccumulate };

// The ranges of the maps and loops that enclose a node, outermost first.
using Scope = absl::InlinedVector<Range, 2>;

struct Access {
  Memlet memlet;
  AccessKind kind;
  Scope scope;  // The maps and loops around it, within the nodes examined.
  bool conditional = false;  // Under a Branch or a While, within those nodes.
  SourceLocation location;
  Op reduction = Op::kAdd;  // If it accumulates.

  bool writes() const { return kind != AccessKind::kRead; }
};

// Every access in `nodes`, in program order; a tasklet's reads come before its
// writes. Includes the reads of indices, bounds and conditions.
std::vector<Access> CollectAccesses(const Graph& graph,
                                    absl::Span<const Node> nodes);

// The distinct accesses of some nodes, by container, in order of appearance.
class Footprint {
 public:
  struct Entry {
    DataId data;
    std::vector<Access> accesses;
    bool read = false;  // By a load, or by adding to it.
    bool written = false;
  };

  Footprint() = default;
  Footprint(const Graph& graph, absl::Span<const Node> nodes);

  void Add(const Access& access);
  void Add(const Footprint& other);

  const std::vector<Entry>& entries() const { return entries_; }
  const Entry* Find(DataId data) const;  // Null if `data` is not touched.
  bool Writes(DataId data) const;

 private:
  std::vector<Entry> entries_;
  absl::flat_hash_map<DataId, size_t> positions_;
};

// The containers that `nodes` store to, at any depth.
absl::flat_hash_set<DataId> WrittenData(absl::Span<const Node> nodes);

// The locals of all maps in `nodes`, at any depth.
absl::flat_hash_set<DataId> LocalsIn(absl::Span<const Node> nodes);

// Whether `expr` loads from any of `data`, or mentions any iterator of
// `ranges`.
bool ReadsAny(const Graph& graph, ExprId expr,
              const absl::flat_hash_set<DataId>& data);
bool Mentions(const Graph& graph, ExprId expr, absl::Span<const Range> ranges);

// Whether `expr` loads anything, and whether it loads an element of an array.
bool HasLoad(const Graph& graph, ExprId expr);
bool LoadsElement(const Graph& graph, ExprId expr);

// The element that a kLoad expression reads.
inline Memlet MemletOf(const Expr& load) {
  return {load.data(), load.operands};
}

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ACCESSES_H_
