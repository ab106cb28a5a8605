// Moves terms that are the same in every trip of a loop of states into a state
// ahead of it. Exact.
#include <utility>
#include <vector>

#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Outermost loops first, so that a term moves once.
void HoistIn(Graph& graph, Block& block, const Scope& scope,
             PassContext& context) {
  Block result;
  for (Node& node : block) {
    if (node.As<Loop>() || node.As<While>()) {
      const HoistRules rules{.fixed = scope};
      const std::vector<ExprId> terms = InvariantTerms(graph, node, rules);
      if (!terms.empty() && context.Accepts(ProposeHoisting(
                                graph, node, terms, /*needs_launch=*/false))) {
        result.push_back(
            {State{"hoisted", {Hoist(graph, node, terms, rules, nullptr)}}});
      }
    }
    if (!node.As<State>() && !IsCall(node)) {
      const Scope inner = Inside(scope, node);
      for (Block* body : Bodies(node)) {
        HoistIn(graph, *body, inner, context);
      }
    }
    result.push_back(std::move(node));
  }
  block = std::move(result);
}

void HoistFromLoops(Graph& graph, PassContext& context) {
  HoistIn(graph, graph.body(), {}, context);
}

}  // namespace

Pass LoopHoisting() {
  return MakePass("loop-hoisting", PassKind::kInterstate,
                  "moves invariant terms out of loops of states",
                  HoistFromLoops, WorkOfHoisting);
}

}  // namespace mechfuse
