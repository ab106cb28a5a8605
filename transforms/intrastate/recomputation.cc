// Recomputation: a cheap transient is computed at each of its reads, and its
// array goes. This removes the buffers of a stencil, whose offsets forbid
// fusion. Exact.
//
//   map i { t[i] = f(a[i]) }; map i { b[i] = t[i] - t[i - 1] }
//     =>  map i { b[i] = f(a[i]) - f(a[i - 1]) }
#include <algorithm>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/transforms/common/buffer_removal.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// Recomputing a transient may add this many terms to the graph.
constexpr size_t kMaxRecomputedTerms = 256;

// Whether `read` is at the reader's own point, where map fusion can serve it.
bool IsInPlace(const Graph& graph, const Access& read, const Memlet& written) {
  const auto is_iterator = [&](ExprId index, const Range& range) {
    const Expr& expr = graph.exprs()[index];
    return expr.op == Op::kSymbol && expr.symbol() == range.iterator;
  };
  return read.memlet == written ||
         absl::c_equal(read.memlet.indices, read.scope, is_iterator);
}

// The size of the formula written out, as it is in a condition, whose text
// repeats shared terms. Stops counting above the limit.
size_t SpelledSize(const Graph& graph, const std::vector<ExprId>& terms) {
  absl::flat_hash_map<ExprId, size_t> sizes;
  for (const ExprId id : terms) {
    size_t size = 1;
    for (const ExprId operand : graph.exprs()[id].operands) {
      size += sizes[operand];
    }
    sizes[id] = std::min(size, kMaxRecomputedTerms + 1);
  }
  return sizes[terms.back()];
}

Decision<BufferPlan> PlanRecomputing(const Graph& graph, Lives& lives,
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
  const std::vector<ExprId> terms = graph.exprs().PostOrder({definition.value});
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
  if (absl::c_all_of(
          reads, [&](const Access& x) { return IsInPlace(graph, x, to); })) {
    // Otherwise this would undo the decision not to fuse the two maps.
    proposal.objection = {Reason::kLeftToFusion,
                          "it is read in place, which is left to fusion"};
  } else if (absl::c_any_of(reads, [&](const Access& x) {
               return x.scope.size() > to.indices.size();
             })) {
    proposal.objection = {Reason::kTooLarge,
                          "a deeper nest would compute it any number of times"};
  }
  return decision;
}

void RecomputeTransients(Graph& graph, PassContext& context) {
  RemoveBuffers(
      graph, context,
      [](const Graph& graph, Lives& lives, const Definition& definition) {
        std::vector<Decision<BufferPlan>> plans;
        const Data& data = graph.data(definition.to.data);
        if (!definition.source && data.storage == Storage::kTransient &&
            IsFloat(data.type)) {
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
  const Amount added = kMaxRecomputedTerms * c.maps;
  for (Amount* total :
       {&after.terms, &after.node_terms, &after.node_size, &after.accesses}) {
    *total += added;
  }
  after.indices += added * c.rank;
  after.index_terms =
      c.has_computed_index
          ? after.node_terms
          : std::min(c.index_terms * (1 + c.maps * c.rank), after.node_terms);
  after.pooled += c.maps * after.terms;
  // A plan reads the transient's whole life twice. The rest is of its own map,
  // and so covers the graph once in each round; coverage sees only the store.
  const Work plan = Work{3 * after.nodes} + Each(2, WorkOfAccesses(after));
  const Work round = WorkOfAccesses(after) + WorkOfCoverage(c) +
                     WorkOfCostModel(after) + Walks(6, after) +
                     Each(c.maps, plan);
  return WorkOfPass(Each(c.maps + 1, round), (c.maps + 1) * c.maps, after);
}

}  // namespace

Pass Recomputation() {
  return MakePass("recomputation", PassKind::kIntrastate,
                  "computes a cheap transient at each of its reads",
                  RecomputeTransients, WorkOfRecomputation);
}

}  // namespace mechfuse
