#include "mechfuse/transforms/intrastate/hoisting.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {

bool HoistUniformTerms(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    const HoistRules rules{.fixed = place.scope};
    // On a GPU, a tasklet in a state is a kernel of its own.
    const bool launches =
        place.map == nullptr && context.settings().target == Target::kCuda;
    Block result;
    for (Node& node : block) {
      std::vector<ExprId> terms;
      if (!node.As<Tasklet>() && !node.As<Branch>()) {
        terms = InvariantTerms(graph, node, rules);
      }
      if (!terms.empty() &&
          (!launches || IsWorthAKernel(OperationsOf(graph, terms))) &&
          context.Accepts(Proposal{
              absl::StrCat("compute ", terms.size(), " terms once, ahead of ",
                           Describe(graph, node)),
              {node.location},
              {.operations = OperationsOf(graph, terms)},
              {.launches = launches ? 1.0 : 0.0}})) {
        result.push_back(Hoist(graph, node, terms, rules, place.map));
        changed = true;
      }
      result.push_back(std::move(node));
    }
    block = std::move(result);
  });
  return changed;
}

}  // namespace mechfuse
