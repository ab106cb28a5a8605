// Recomputation: a cheap transient is computed at each of its reads, and its
// array goes. This removes the buffers of a stencil, whose offsets forbid
// fusion, whatever the ranges of the two maps. Exact.
//
//   map i { t[i] = f(a[i]) }; map i { b[i] = t[i] - t[i - 1] }
//     =>  map i { b[i] = f(a[i]) - f(a[i - 1]) }
#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/transforms/common/buffer_removal.h"
#include "mechfuse/transforms/common/indices.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Recomputing a transient may add this many terms to the graph.
constexpr size_t kMaxRecomputedTerms = 256;
constexpr size_t kPlainElement = 24;

// Whether `read` is at the reader's own point, where map fusion can serve it.
bool IsInPlace(const Graph& graph, const Access& read,
               const Definition& definition) {
  const absl::Span<const Range> ranges = RangesOf(*definition.node);
  const auto is_same_point = [&](ExprId index, ExprId stored) {
    const Range* own = ShiftedRange(graph, stored, ranges);
    const Range* other = ShiftedRange(graph, index, read.scope);
    return other != nullptr && Distance(graph, own->begin, other->begin) == 0 &&
           Distance(graph, own->end, other->end) == 0 &&
           Affine::Of(graph.exprs(), index).constant ==
               Affine::Of(graph.exprs(), stored).constant;
  };
  return absl::c_equal(read.memlet.indices, definition.to.indices,
                       is_same_point);
}

// The size of the formula written out, as it is in a condition, whose text
// repeats shared terms. An element with short indices counts as one. Stops
// counting above the limit.
size_t SpelledSize(const Graph& graph, const std::vector<ExprId>& terms) {
  absl::flat_hash_map<ExprId, size_t> sizes;
  for (const ExprId id : terms) {
    size_t size = 1;
    for (const ExprId operand : graph.exprs()[id].operands) {
      size += sizes[operand];
    }
    if (graph.exprs()[id].op == Op::kLoad && size <= kPlainElement) size = 1;
    sizes[id] = std::min(size, kMaxRecomputedTerms + 1);
  }
  return sizes[terms.back()];
}

Decision<BufferPlan> PlanRecomputing(Graph& graph, Lives& lives,
                                     const Definition& definition) {
  Decision<BufferPlan> decision = PlanForwarding(graph, lives, definition);
  auto* plan = std::get_if<BufferPlan>(&decision);
  if (plan == nullptr) return decision;
  Proposal& proposal = plan->proposal;
  const Memlet& to = definition.to;
  proposal.description =
      absl::StrCat("recompute '", graph.data(to.data).name, "' at each read");

  std::vector<Access> reads =
      CollectAccesses(graph, lives.Of(to.data).subspan(1));
  std::erase_if(reads,
                [&](const Access& x) { return x.memlet.data != to.data; });
  const ExprId value = std::get<ExprId>(plan->replacement);
  const std::vector<ExprId> terms = graph.exprs().PostOrder({value});
  if (std::max(reads.size() * terms.size(), SpelledSize(graph, terms)) >
      kMaxRecomputedTerms) {
    return Refusal{Reason::kWorkLimit,
                   absl::StrCat(proposal.description, ": it would add over ",
                                kMaxRecomputedTerms,
                                " terms, the limit on the graph's growth"),
                   proposal.locations};
  }

  // Neighbours come from cache, so loads count as work; indices are free.
  for (const ExprId id : terms) {
    const Expr& term = graph.exprs()[id];
    if (term.op == Op::kLoad) ++proposal.after.operations;
    if (term.type != DataType::kInt64) {
      proposal.after.operations += WeightOf(term.op);
    }
  }
  proposal.after.operations *= static_cast<double>(reads.size());
  if (absl::c_any_of(reads, [&](const Access& x) {
        return x.scope.size() > to.indices.size();
      })) {
    proposal.objection = {Reason::kTooLarge,
                          "a deeper nest would compute it any number of times"};
  } else if (value == definition.value &&
             absl::c_all_of(reads, [&](const Access& x) {
               return IsInPlace(graph, x, definition);
             })) {
    // Otherwise this would undo the decision not to fuse the two maps.
    proposal.objection = {Reason::kLeftToFusion,
                          "it is read in place, which is left to fusion"};
  }
  return decision;
}

void RecomputeTransients(Graph& graph, PassContext& context) {
  RemoveBuffers(graph, context,
                [](Graph& graph, Lives& lives, const Definition& definition) {
                  std::vector<Decision<BufferPlan>> plans;
                  const Data& data = graph.data(definition.to.data);
                  if (!definition.source &&
                      data.storage == Storage::kTransient &&
                      ComputeType(data.type) != DataType::kInt64) {
                    plans.push_back(PlanRecomputing(graph, lives, definition));
                  }
                  return plans;
                });
}

// After each removal the search starts anew. A removal adds at most
// kMaxRecomputedTerms terms, and leaves at most as many loads whose indices it
// has lengthened.
Work WorkOfRecomputation(const Census& c, const PassSettings&) {
  Census after = c;
  const Amount definitions = std::min(c.definitions, kMostDefinitions * c.maps);
  const Amount added = kMaxRecomputedTerms * definitions;
  for (Amount* total :
       {&after.terms, &after.node_terms, &after.node_size, &after.accesses}) {
    *total += added;
  }
  after.indices += added * c.rank;
  after.index_terms =
      c.has_computed_index
          ? after.node_terms
          : std::min(c.index_terms * (1 + 2 * definitions * c.rank),
                     after.node_terms);
  after.pooled += definitions * after.terms;
  // A plan reads the transient's whole life.
  const Work plan = Work{3 * after.nodes} + Each(3, WorkOfAccesses(after)) +
                    WorkOfCoverage(after) + WorkOfCostModel(after);
  const Work round = WorkOfAccesses(after) + Walks(6, after) +
                     Proofs(8 * after.indices, after) + Each(definitions, plan);
  return WorkOfPass(Each(definitions + 1, round),
                    (definitions + 1) * definitions, after);
}

}  // namespace

Pass Recomputation() {
  return MakePass("recomputation", PassKind::kIntrastate,
                  "computes a cheap transient at each of its reads",
                  RecomputeTransients, WorkOfRecomputation);
}

}  // namespace mechfuse
