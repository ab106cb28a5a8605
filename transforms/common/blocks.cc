#include "mechfuse/transforms/common/blocks.h"

#include "absl/algorithm/container.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

bool ControlFlowBinds(const Block& block, const Range& range) {
  return absl::c_any_of(block, [&](const Node& node) {
    return node.As<State>() == nullptr &&
           (FindRange(RangesOf(node), range.iterator) != nullptr ||
            absl::c_any_of(Bodies(node), [&](const Block* body) {
              return ControlFlowBinds(*body, range);
            }));
  });
}

}  // namespace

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
  const auto differs = [&](ExprId bound) {
    return Mentions(graph, bound, map.ranges) || HasLoad(graph, bound);
  };
  return loop != nullptr && !differs(loop->range.begin) &&
         !differs(loop->range.end);
}

SymbolId FreshIterator(Graph& graph, const Node& node, std::string name) {
  for (;; name += '_') {
    const Range range{graph.Iterator(name)};
    if (!BindsAny({&node, 1}, {range}) &&
        !ControlFlowBinds(graph.body(), range)) {
      return range.iterator;
    }
  }
}

Range CutIntoBlocks(Graph& graph, const Node& node, Map& map, size_t dimension,
                    int64_t size) {
  ExprPool& exprs = graph.exprs();
  const Range whole = map.ranges[dimension];
  const SymbolId block =
      FreshIterator(graph, node, graph.symbol(whole.iterator).name + ".block");
  const Term begin(exprs, whole.begin);
  const Term end(exprs, whole.end);
  const Term width(exprs, exprs.Int(size));
  const Term first = begin + width * Term(exprs, exprs.Symbol(block));
  const Term count = Call(Op::kFloorDiv, end - begin + (width - 1), width);
  map.ranges[dimension] = {block, exprs.Int(0), count.id()};
  return {whole.iterator, first.id(), Call(Op::kMin, first + width, end).id()};
}

}  // namespace mechfuse
