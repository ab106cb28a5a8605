#include "mechfuse/transforms/interstate/loop_hoisting.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Outermost loops first, so that a term moves once.
bool HoistIn(Graph& graph, Block& block, const Scope& scope,
             PassContext& context) {
  bool changed = false;
  Block result;
  for (Node& node : block) {
    if (node.As<Loop>() || node.As<While>()) {
      const HoistRules rules{.fixed = scope};
      const std::vector<ExprId> terms = InvariantTerms(graph, node, rules);
      if (!terms.empty() &&
          context.Accepts(Proposal{
              absl::StrCat("compute ", terms.size(), " terms once, ahead of ",
                           Describe(graph, node)),
              {node.location},
              {.operations = OperationsOf(graph, terms)}})) {
        result.push_back(
            {State{"hoisted", {Hoist(graph, node, terms, rules, nullptr)}}});
        changed = true;
      }
    }
    if (!node.As<State>()) {
      Scope inner = scope;
      for (const Range& range : RangesOf(node)) inner.push_back(range);
      for (Block* body : Bodies(node)) {
        changed = HoistIn(graph, *body, inner, context) || changed;
      }
    }
    result.push_back(std::move(node));
  }
  block = std::move(result);
  return changed;
}

}  // namespace

bool HoistFromLoops(Graph& graph, PassContext& context) {
  return HoistIn(graph, graph.body(), {}, context);
}

}  // namespace mechfuse
