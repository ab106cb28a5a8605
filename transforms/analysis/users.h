// Who touches each transient, across the whole graph.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_USERS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_USERS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A node of a state, or control flow whose own condition or bounds read.
struct User {
  const Node* node;
  bool reads = false;  // By a load, or by adding to it.
  bool writes = false;
};

// In program order. Editing the graph leaves the pointers stale.
using Users = absl::flat_hash_map<DataId, std::vector<User>>;

Users FindUsers(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_USERS_H_
