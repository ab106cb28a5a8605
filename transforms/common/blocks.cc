#include "mechfuse/transforms/common/blocks.h"

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/term.h"

namespace mechfuse {

bool IsFlat(const Graph& graph, const Map& map) {
  bool flat = true;
  ForEachNode(map.body, [&](const Node& node) {
    flat = flat && !node.As<Map>();
    for (const Range& range : RangesOf(node)) {
      flat = flat && !Mentions(graph, range.begin, map.ranges);
    }
  });
  return flat;
}

bool IsCommonLoop(const Graph& graph, const Map& map, const Node& node) {
  const auto* loop = node.As<Loop>();
  const auto is_load = [](const Expr& part) { return part.op == Op::kLoad; };
  const auto differs = [&](ExprId bound) {
    return Mentions(graph, bound, map.ranges) ||
           graph.exprs().Contains(bound, is_load);
  };
  return loop != nullptr && !differs(loop->range.begin) &&
         !differs(loop->range.end);
}

Range CutIntoBlocks(Graph& graph, Map& map, size_t dimension, int64_t size) {
  ExprPool& exprs = graph.exprs();
  const Range whole = map.ranges[dimension];
  const SymbolId block =
      graph.Iterator(graph.symbol(whole.iterator).name + ".block");
  const Term begin(exprs, whole.begin);
  const Term end(exprs, whole.end);
  const Term width(exprs, exprs.Int(size));
  const Term first = begin + width * Term(exprs, exprs.Symbol(block));
  const Term count = Call(Op::kFloorDiv, end - begin + (width - 1), width);
  map.ranges[dimension] = {block, exprs.Int(0), count.id()};
  return {whole.iterator, first.id(), Call(Op::kMin, first + width, end).id()};
}

}  // namespace mechfuse
