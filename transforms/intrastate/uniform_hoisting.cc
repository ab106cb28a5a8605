// Hoisting of uniform terms: what is the same at every point of a map, or in
// every trip of a loop inside one, is computed once ahead of it.
//
//   map i { b[i] = pow(3, celsius)*a[i] }
//     =>  q = pow(3, celsius); map i { b[i] = q*a[i] }
//
// Exact.
#include <utility>
#include <vector>

#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

void HoistUniformTerms(Graph& graph, PassContext& context) {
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
          context.Accepts(ProposeHoisting(graph, node, terms, launches))) {
        result.push_back(Hoist(graph, node, terms, rules, place.map));
      }
      result.push_back(std::move(node));
    }
    block = std::move(result);
  });
}

}  // namespace

Pass UniformHoisting() {
  return MakePass("uniform-hoisting", PassKind::kIntrastate,
                  "moves uniform terms out of maps and their loops",
                  HoistUniformTerms, WorkOfHoisting);
}

}  // namespace mechfuse
