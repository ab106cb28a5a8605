// `break` is no node of the graph. The parser writes it with a flag, so that
// every pass and back end sees a loop that runs its whole body:
//
//   for k in a:b {            k = a; done = 0
//     if c { break }    =>    while done == 0 and k < b {
//     B                         if c { done = 1 }
//   }                           if done == 0 { B; k = k + 1 }
//                             }
//
// The flag and the counter are variables in control flow, and locals in a map.
#ifndef MECHFUSE_GRAPH_TEXT_BREAKS_H_
#define MECHFUSE_GRAPH_TEXT_BREAKS_H_

#include <variant>

#include "mechfuse/graph/graph.h"

namespace mechfuse {

class LoopExit {
 public:
  // `map` is the innermost one around the loop, or null.
  LoopExit(Graph& graph, Map* map);

  // What stands for one `break`.
  Node Break() const;
  // Replaces the last node of `block`, the loop, by the nodes shown above.
  void RewriteLastLoop(Block& block) const;

 private:
  using Integer = std::variant<SymbolId, DataId>;

  Integer NewInteger(absl::string_view name) const;
  ExprId ValueOf(Integer integer) const;
  Node Set(Integer integer, ExprId value) const;
  ExprId GoesOn() const;
  bool IsBreak(const Node& node) const;
  // Puts what follows a break under a test. Returns whether `block` has one.
  bool SkipAfterBreaks(Block& block) const;
  While FromRange(Loop loop, Block& before) const;

  Graph* graph_;
  Map* map_;
  Integer done_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_TEXT_BREAKS_H_
