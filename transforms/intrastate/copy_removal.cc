// Removal of redundant copies, and of the transient at one end of them.
//
//   t = copy of a; ... reads of t      =>    ... reads of a
//   ... writes of t; a = copy of t     =>    ... writes of a
//
// The transient must be used in that state alone. Exact.
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/transforms/common/buffer_removal.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Plans to read the source in place of the transient that `copy` fills.
Decision<BufferPlan> PlanReadingSource(Graph& graph, Lives& lives,
                                       const Definition& copy) {
  Decision<BufferPlan> decision = PlanForwarding(graph, lives, copy);
  if (auto* plan = std::get_if<BufferPlan>(&decision)) {
    plan->proposal.description = absl::StrCat(
        "read '", graph.data(copy.source->data).name, "' in place of '",
        graph.data(copy.to.data).name, "', and drop the copy");
  }
  return decision;
}

std::vector<Decision<BufferPlan>> PlanBothEnds(Graph& graph, Lives& lives,
                                               const Definition& copy) {
  std::vector<Decision<BufferPlan>> plans;
  if (!copy.source) return plans;
  if (graph.data(copy.to.data).storage == Storage::kTransient) {
    plans.push_back(PlanReadingSource(graph, lives, copy));
  }
  if (graph.data(copy.source->data).storage == Storage::kTransient) {
    plans.push_back(PlanWritingDestination(graph, lives.Of(copy.source->data),
                                           copy, /*may_be_read=*/false));
  }
  return plans;
}

void RemoveCopies(Graph& graph, PassContext& context) {
  RemoveBuffers(graph, context, PlanBothEnds);
}

// After each removal the search starts anew, and tries both ends of each copy.
// An index takes the place of an iterator in those of each copy that it is read
// through.
Work WorkOfCopyRemoval(const Census& c, const PassSettings&) {
  if (c.copies == 0) return InPlace(Walks(2, c) + Proofs(c.indices, c), 0, c);
  const Amount added = c.copies * c.rank * (c.index_terms.value() - 1);
  Census after = c;
  after.index_terms += added;
  after.terms += c.accesses * added;
  after.pooled += c.copies * after.terms;
  const Work plan = WorkOfCoverage(after) + WorkOfFootprint(after) +
                    Walks(1, after) + Proofs(8 * c.indices, after);
  const Work round = WorkOfAccesses(after) + Walks(5, after) +
                     Proofs(c.indices, after) + Each(2 * c.copies, plan);
  const Amount rounds = c.copies + 1;
  return WorkOfPass(Each(rounds, round), rounds * 2 * c.copies, after);
}

}  // namespace

Pass CopyRemoval() {
  return MakePass("copy-removal", PassKind::kIntrastate,
                  "removes copies and their buffers", RemoveCopies,
                  WorkOfCopyRemoval);
}

}  // namespace mechfuse
