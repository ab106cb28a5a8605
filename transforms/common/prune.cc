#include "mechfuse/transforms/common/prune.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {

bool DoesNothing(const Graph& graph, const Node& node) {
  if (const auto* tasklet = node.As<Tasklet>()) return tasklet->stores.empty();
  if (node.As<InterstateEdge>() || IsCall(node)) return false;
  // An empty loop that may never end is left to do so.
  if (const auto* loop = node.As<While>()) {
    return graph.exprs().AsConstant(loop->condition) == Value::Bool(false) &&
           !HoldsCall(loop->body);
  }
  for (const Range& range : RangesOf(node)) {
    if (Distance(graph, range.begin, range.end).value_or(1) <= 0) {
      return !HoldsCall({&node, 1});
    }
  }
  const auto bodies = Bodies(node);
  return std::all_of(bodies.begin(), bodies.end(),
                     [](const Block* body) { return body->empty(); });
}

size_t Prune(const Graph& graph, Block& block) {
  size_t removed = 0;
  Block result;
  result.reserve(block.size());
  for (Node& node : block) {
    auto* branch = IsCall(node) ? nullptr : node.As<Branch>();
    const std::optional<Value> constant =
        branch ? graph.exprs().AsConstant(branch->condition) : std::nullopt;
    if (constant && !HoldsCall(constant->boolean() ? branch->else_body
                                                   : branch->then_body)) {
      Block& arm = constant->boolean() ? branch->then_body : branch->else_body;
      std::move(arm.begin(), arm.end(), std::back_inserter(result));
      ++removed;
    } else if (DoesNothing(graph, node)) {
      ++removed;
    } else {
      result.push_back(std::move(node));
    }
  }
  block = std::move(result);
  return removed;
}

}  // namespace mechfuse
