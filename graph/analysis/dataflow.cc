#include "mechfuse/graph/analysis/dataflow.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/range/iterator_range_core.hpp>
#include <functional>
#include <queue>
#include <utility>

#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

Footprint OuterFootprint(const Graph& graph, const Node& node) {
  const absl::flat_hash_set<DataId> locals = LocalsIn({&node, 1});
  const size_t own_ranges = node.As<Map>() ? RangesOf(node).size() : 0;
  Footprint footprint;
  for (Access& access : CollectAccesses(graph, {&node, 1})) {
    if (locals.contains(access.memlet.data)) continue;
    // The reads of the map's own bounds have no scope.
    if (!access.scope.empty()) {
      access.scope.erase(access.scope.begin(),
                         access.scope.begin() + own_ranges);
    }
    footprint.Add(access);
  }
  return footprint;
}

}  // namespace

// Vertices are positions and edge sets are sorted by them, so that no address
// decides an order.
struct Dataflow::Topology {
  explicit Topology(size_t size) : dag(size), absorbed(size) {}

  auto Successors(size_t node) const {
    return boost::make_iterator_range(boost::adjacent_vertices(node, dag));
  }
  auto Predecessors(size_t node) const {
    return boost::make_iterator_range(boost::inv_adjacent_vertices(node, dag));
  }

  boost::adjacency_list<boost::setS, boost::vecS, boost::bidirectionalS> dag;
  std::vector<bool> absorbed;
};

Dataflow::Dataflow(const Graph& graph, const Block& block)
    : topology_(std::make_unique<Topology>(block.size())) {
  absl::flat_hash_map<DataId, size_t> latest_versions;
  for (size_t node = 0; node < block.size(); ++node) {
    footprints_.push_back(OuterFootprint(graph, block[node]));
    for (const Footprint::Entry& entry : footprints_.back().entries()) {
      Connect(node, entry, latest_versions);
    }
  }
  CountVisits(edges_.size());
  for (const DataflowEdge& edge : edges_) {
    boost::add_edge(edge.from, edge.to, topology_->dag);
  }
}

Dataflow::~Dataflow() = default;

void Dataflow::Connect(size_t node, const Footprint::Entry& entry,
                       absl::flat_hash_map<DataId, size_t>& latest_versions) {
  if (entry.read &&
      latest_versions.try_emplace(entry.data, access_nodes_.size()).second) {
    access_nodes_.push_back({entry.data});
  }
  if (const auto latest = latest_versions.find(entry.data);
      latest != latest_versions.end()) {
    AccessNode& version = access_nodes_[latest->second];
    if (version.writer) {
      edges_.push_back({*version.writer, node,
                        entry.read ? EdgeKind::kMemlet : EdgeKind::kOrdering,
                        entry.data});
    }
    if (entry.written) {
      for (const size_t reader : version.readers) {
        edges_.push_back({reader, node, EdgeKind::kOrdering, entry.data});
      }
    }
    if (entry.read) version.readers.push_back(node);
  }
  if (entry.written) {
    latest_versions[entry.data] = access_nodes_.size();
    access_nodes_.push_back({entry.data, node});
  }
}

std::vector<size_t> Dataflow::Predecessors(size_t node) const {
  const auto predecessors = topology_->Predecessors(node);
  CountVisits(1 + boost::in_degree(node, topology_->dag));
  return {predecessors.begin(), predecessors.end()};
}

// Searches from both ends in turn, and stops when either side runs out. So a
// node with a thousand neighbours costs nothing if the other has few.
std::optional<size_t> Dataflow::NodeBetween(size_t from, size_t to) const {
  const auto& dag = topology_->dag;
  absl::flat_hash_set<size_t> descendants = {from};
  absl::flat_hash_set<size_t> ancestors = {to};
  std::vector<size_t> forward = {from};
  std::vector<size_t> backward = {to};
  size_t forward_cost = 0;
  size_t backward_cost = 0;
  while (!forward.empty() && !backward.empty()) {
    const size_t next_forward = boost::out_degree(forward.back(), dag);
    const size_t next_backward = boost::in_degree(backward.back(), dag);
    if (forward_cost + next_forward < backward_cost + next_backward) {
      forward_cost += next_forward;
      CountVisits(1 + next_forward);
      const size_t node = forward.back();
      forward.pop_back();
      for (const size_t next : topology_->Successors(node)) {
        if (next == to && node != from) return node;
        if (next != to && descendants.insert(next).second) {
          forward.push_back(next);
        }
      }
    } else {
      backward_cost += next_backward;
      CountVisits(1 + next_backward);
      const size_t node = backward.back();
      backward.pop_back();
      for (const size_t next : topology_->Predecessors(node)) {
        if (next == from && node != to) return node;
        if (next != from && ancestors.insert(next).second) {
          backward.push_back(next);
        }
      }
    }
  }
  return std::nullopt;
}

void Dataflow::Contract(size_t kept, size_t absorbed) {
  auto& dag = topology_->dag;
  CountVisits(boost::out_degree(absorbed, dag));
  const auto successors = topology_->Successors(absorbed);
  for (const size_t next :
       std::vector<size_t>(successors.begin(), successors.end())) {
    boost::remove_edge(absorbed, next, dag);
    if (next != kept) boost::add_edge(kept, next, dag);
  }
  for (const size_t previous : Predecessors(absorbed)) {
    boost::remove_edge(previous, absorbed, dag);
    if (previous != kept) boost::add_edge(previous, kept, dag);
  }
  footprints_[kept].Add(std::exchange(footprints_[absorbed], {}));
  topology_->absorbed[absorbed] = true;
}

std::vector<size_t> Dataflow::Order(
    absl::FunctionRef<uint64_t(size_t)> priority) const {
  using Ranked = std::pair<uint64_t, size_t>;
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> ready;
  std::vector<size_t> waiting_for(size());
  for (size_t node = 0; node < size(); ++node) {
    waiting_for[node] = boost::in_degree(node, topology_->dag);
    if (waiting_for[node] == 0 && !topology_->absorbed[node]) {
      ready.emplace(priority(node), node);
    }
  }
  CountVisits(size() + boost::num_edges(topology_->dag));
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top().second);
    ready.pop();
    for (const size_t next : topology_->Successors(order.back())) {
      if (--waiting_for[next] == 0) ready.emplace(priority(next), next);
    }
  }
  return order;
}

}  // namespace mechfuse
