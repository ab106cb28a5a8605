// The dataflow graph of a state: its maps and tasklets, the access nodes
// between them, and the edges that order them.
//
//   a --> map --> t --> map --> a      solid: memlets
//          `- - - - - - -^             dashed: 'a' is read before it is reused
//
// The edges follow from the nodes' memlets and listed order, so that no state
// can hold a race or a stale edge (adr/0001).
#ifndef MECHFUSE_GRAPH_ANALYSIS_DATAFLOW_H_
#define MECHFUSE_GRAPH_ANALYSIS_DATAFLOW_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// One version of a container. Nodes are named by their position in the block.
struct AccessNode {
  DataId data;
  std::optional<size_t> writer;  // None for what the state starts with.
  std::vector<size_t> readers;
};

enum class EdgeKind {
  kMemlet,    // A value flows, through an access node.
  kOrdering,  // None flows, but `to` overwrites what `from` uses.
};

struct DataflowEdge {
  size_t from;
  size_t to;
  EdgeKind kind;
  DataId data;
};

// Also describes a map's body, whose nodes are ordered in the same way.
class Dataflow {
 public:
  Dataflow(const Graph& graph, const Block& block);
  ~Dataflow();

  size_t size() const { return footprints_.size(); }
  // What a node touches, without its own locals; for a map, as seen from one
  // iteration.
  const Footprint& footprint(size_t node) const { return footprints_[node]; }
  const std::vector<AccessNode>& access_nodes() const { return access_nodes_; }
  const std::vector<DataflowEdge>& edges() const { return edges_; }

  // The methods below take nodes that Contract has joined as one.

  // The nodes with an edge to `node`, ascending.
  std::vector<size_t> Predecessors(size_t node) const;

  // Some node that must run after `from` and before `to`, if there is one.
  std::optional<size_t> NodeBetween(size_t from, size_t to) const;

  // Makes `absorbed` part of `kept`, as fusion does. No node may be between
  // them.
  void Contract(size_t kept, size_t absorbed);

  // An order that respects the edges. Of the nodes that are ready, the one
  // with the lowest priority goes first.
  std::vector<size_t> Order(absl::FunctionRef<uint64_t(size_t)> priority) const;

 private:
  struct Topology;

  void Connect(size_t node, const Footprint::Entry& entry,
               absl::flat_hash_map<DataId, size_t>& latest_versions);

  std::vector<Footprint> footprints_;
  std::vector<AccessNode> access_nodes_;
  std::vector<DataflowEdge> edges_;
  std::unique_ptr<Topology> topology_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_DATAFLOW_H_
