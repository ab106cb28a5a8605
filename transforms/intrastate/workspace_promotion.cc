// Workspace promotion, for a CPU: a transient of which each iteration has its
// own row becomes a local of symbolic size. A thread then uses one row again
// and again, which stays in the cache. Exact.
//
//   transient t[n, m]; map i { ... t[i, j] ... }
//     =>  map i { local t[m]; ... t[j] ... }
#include "mechfuse/transforms/common/privatization.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

void PromoteToWorkspaces(Graph& graph, PassContext& context) {
  if (context.settings().target != Target::kCpu) return;
  for (const DataId id : graph.DataIds(Storage::kTransient)) {
    if (graph.data(id).shape.size() < 2) continue;
    return PrivatizeTransients(graph, context, Room::kWorkspace);
  }
}

Work WorkOfWorkspacePromotion(const Census& c, const PassSettings&) {
  if (c.rank < 2) return InPlace(Work{c.names}, 0, c);
  Census after = WithScalars(Rewritten(c, 2), c.stores);
  after.terms += c.stores * c.rank * c.index_terms;
  after.index_terms += 2;
  return WorkOfPass(
      2 * WorkOfAccesses(c) + Walks(2, after) + WorkOfPrivatization(c), c.names,
      after);
}

}  // namespace

Pass WorkspacePromotion() {
  return MakePass("workspace-promotion", PassKind::kIntrastate,
                  "keeps an iteration's row of a transient in the cache",
                  PromoteToWorkspaces, WorkOfWorkspacePromotion);
}

}  // namespace mechfuse
