// State fusion: consecutive states become one.
//
//   state { A }  state { B }    =>    state { A  B }
//
// The order that the boundary gave survives as memlet and ordering edges, so
// only a variable set between the two forbids it. Exact.
#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

std::string Describe(const State& state) {
  return state.name.empty() ? "a state" : absl::StrCat("state ", state.name);
}

// "pas.current" and "hh.current" give "current".
std::string SharedName(const std::string& first, const std::string& second) {
  std::vector<std::string> parts = absl::StrSplit(first, '.');
  const std::vector<std::string> others = absl::StrSplit(second, '.');
  std::erase_if(parts, [&](const std::string& part) {
    return std::find(others.begin(), others.end(), part) == others.end();
  });
  std::string name = absl::StrJoin(parts, ".");
  return IsValidName(name) ? name : "";
}

void ReportEdgesBetweenStates(const Graph& graph, const Block& block,
                              PassContext& context) {
  for (size_t i = 1; i + 1 < block.size(); ++i) {
    const auto* edge = block[i].As<InterstateEdge>();
    if (edge == nullptr || !block[i - 1].As<State>()) continue;
    context.Refuse({Reason::kEdgeAssignment,
                    absl::StrCat(Describe(*block[i - 1].As<State>()),
                                 " is not fused with what follows: '",
                                 graph.symbol(edge->variable).name,
                                 "' is set between them"),
                    {block[i].location}});
  }
}

void FuseStates(Graph& graph, PassContext& context) {
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    Block result;
    for (Node& node : block) {
      State* first = result.empty() ? nullptr : result.back().As<State>();
      State* second = node.As<State>();
      if (first == nullptr || second == nullptr ||
          !context.Accepts(Proposal{absl::StrCat("fuse ", Describe(*second),
                                                 " into the state before it"),
                                    {node.location}})) {
        result.push_back(std::move(node));
        continue;
      }
      first->name = SharedName(first->name, second->name);
      std::move(second->body.begin(), second->body.end(),
                std::back_inserter(first->body));
    }
    block = std::move(result);
    ReportEdgesBetweenStates(graph, block, context);
  });
}

// The pass looks at the nodes of control flow alone.
Work WorkOfStateFusion(const Census& c, const PassSettings&) {
  return WorkOfNewBlocks(c) +
         InPlace(Work{c.nodes, BytesFor<Node>(c.nodes)}, c.nodes, c);
}

}  // namespace

Pass StateFusion() {
  return MakePass("state-fusion", PassKind::kInterstate,
                  "joins consecutive states", FuseStates, WorkOfStateFusion);
}

}  // namespace mechfuse
