#include "mechfuse/transforms/interstate/simplify.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/prune.h"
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

}  // namespace

bool Simplify(Graph& graph, PassContext& context) {
  const absl::flat_hash_set<SymbolId> read = VariablesRead(graph);
  size_t removed = 0;
  ForEachControlBlock(graph, [&](Block& block, const Scope&) {
    removed += std::erase_if(block, [&](const Node& node) {
      const auto* edge = node.As<InterstateEdge>();
      return edge != nullptr && !read.contains(edge->variable);
    });
    removed += Prune(graph, block);
  });
  if (removed == 0) return false;
  context.Note(
      absl::StrCat("remove ", removed, " idle pieces of control flow"));
  return true;
}

}  // namespace mechfuse
