// Simplification of control flow: drops what is empty or never runs, takes the
// live arm of a constant branch, and drops edges whose variable nothing reads.
// Exact.
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/common/prune.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

absl::flat_hash_set<SymbolId> VariablesRead(const Graph& graph) {
  absl::flat_hash_set<SymbolId> read;
  if (graph.SymbolIds(SymbolKind::kVariable).empty()) return read;
  ForEachNode(graph.body(), [&](const Node& node) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph.exprs()[id];
      if (expr.op == Op::kSymbol) read.insert(expr.symbol());
    }
  });
  return read;
}

void SimplifyControlFlow(Graph& graph, PassContext& context) {
  const absl::flat_hash_set<SymbolId> read = VariablesRead(graph);
  size_t removed = 0;
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    removed += std::erase_if(block, [&](const Node& node) {
      const auto* edge = node.As<InterstateEdge>();
      return edge != nullptr && !read.contains(edge->variable);
    });
    removed += Prune(graph, block);
  });
  if (removed == 0) return;
  context.Note(
      absl::StrCat("remove ", removed, " idle pieces of control flow"));
}

// Each level of nesting may search what lies below it for calls.
Work WorkOfSimplifying(const Census& c, const PassSettings&) {
  return WorkOfNewBlocks(c) +
         InPlace(
             Walks(1, c) + Work{2 * c.depth * c.nodes} + Distances(c.ranges, c),
             1, c);
}

}  // namespace

Pass Simplify() {
  return MakePass("simplify", PassKind::kInterstate,
                  "removes idle control flow", SimplifyControlFlow,
                  WorkOfSimplifying);
}

}  // namespace mechfuse
