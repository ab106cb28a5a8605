// The box of elements that some accesses touch within their own scopes.
//
//   map i in 16*t:16*t + 16, k in 0:n { ... a[i - 1, k] ... a[i + 1, k] ... }
//
// touches 18 rows of `a` from 16*t - 1 on, and any number of its columns.
#ifndef MECHFUSE_GRAPH_ANALYSIS_BOXES_H_
#define MECHFUSE_GRAPH_ANALYSIS_BOXES_H_

#include <optional>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"

namespace mechfuse {

// Holds every index in one dimension, and perhaps more.
struct Stretch {
  Affine first;  // Mentions no iterator of the accesses' scopes.
  int64_t length;
};

// Nothing for a dimension in which no constant length is proved.
using AccessBox = std::vector<std::optional<Stretch>>;

// The accesses must have one rank, and there must be some. The ranges `around`
// them hold still. No start depends on what is `changing`.
AccessBox BoxOf(const Graph& graph, absl::Span<const Access> accesses,
                absl::Span<const Range> around,
                const absl::flat_hash_set<DataId>& changing);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_BOXES_H_
