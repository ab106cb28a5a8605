#include "mechfuse/codegen/common/reduced_scalars.h"

#include "absl/algorithm/container.h"
#include "mechfuse/graph/accesses.h"

namespace mechfuse {

std::vector<ReducedScalar> ReducedScalars(const Graph& graph, const Map& map) {
  absl::flat_hash_set<DataId> others = LocalsIn(map.body);
  others.insert(map.locals.begin(), map.locals.end());
  absl::flat_hash_map<DataId, Op> reductions;
  std::vector<ReducedScalar> scalars;
  for (const Access& access : CollectAccesses(graph, map.body)) {
    const DataId id = access.memlet.data;
    if (!access.memlet.indices.empty()) continue;
    const auto [known, is_new] = reductions.emplace(id, access.reduction);
    if (is_new) scalars.push_back({id, access.reduction});
    if (access.kind != AccessKind::kAccumulate ||
        known->second != access.reduction) {
      others.insert(id);
    }
  }
  std::erase_if(
      scalars, [&](const ReducedScalar& x) { return others.contains(x.data); });
  return scalars;
}

}  // namespace mechfuse
