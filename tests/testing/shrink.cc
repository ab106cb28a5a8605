#include "mechfuse/testing/shrink.h"

#include <optional>
#include <string>
#include <utility>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/testing/random_graph.h"

namespace mechfuse {
namespace {

// Numbers the possible reductions of a graph, and makes one of them.
class Reduction {
 public:
  Reduction(Graph& graph, int number) : graph_(graph), countdown_(number) {}

  // False if there are not so many.
  bool Make() { return Reduce(graph_.body(), false) || RemoveContainer(); }

 private:
  bool IsChosen() { return countdown_-- == 0; }

  // The last node of a While advances its counter, and has to stay.
  bool Reduce(Block& block, bool keep_last) {
    const size_t count = block.size() - (keep_last && !block.empty() ? 1 : 0);
    for (size_t i = count; i-- > 0;) {
      if (IsChosen()) {
        block.erase(block.begin() + i);
        return true;
      }
      if (auto* tasklet = block[i].As<Tasklet>()) {
        if (Reduce(*tasklet)) return true;
      }
      for (Block* body : Bodies(block[i])) {
        if (Reduce(*body, block[i].As<While>() != nullptr)) return true;
      }
    }
    return false;
  }

  bool Reduce(Tasklet& tasklet) {
    for (size_t i = 0; i < tasklet.stores.size(); ++i) {
      if (tasklet.stores.size() > 1 && IsChosen()) {
        tasklet.stores.erase(tasklet.stores.begin() + i);
        return true;
      }
      if (const auto simpler = Reduce(tasklet.stores[i].value)) {
        tasklet.stores[i].value = *simpler;
        return true;
      }
    }
    return false;
  }

  std::optional<ExprId> Reduce(ExprId id) {
    ExprPool& exprs = graph_.exprs();
    const Expr& expr = exprs[id];
    if (expr.op == Op::kConstant) return std::nullopt;
    if (IsChosen()) return exprs.Constant(Convert(Value::Int(1), expr.type));
    if (expr.op == Op::kLoad) return std::nullopt;
    ExprList operands = expr.operands;
    for (ExprId& operand : operands) {
      if (exprs[operand].type == expr.type && IsChosen()) return operand;
      if (const auto simpler = Reduce(operand)) {
        operand = *simpler;
        return exprs.WithOperands(id, operands);
      }
    }
    return std::nullopt;
  }

  bool RemoveContainer() {
    const Footprint used(graph_, graph_.body());
    for (size_t i = 0; i < graph_.data_capacity(); ++i) {
      const auto id = static_cast<DataId>(i);
      if (!graph_.HasData(id) || used.Find(id) || !IsChosen()) continue;
      graph_.RemoveData(id);
      ForEachNode(graph_.body(), [&](Node& node) {
        if (auto* map = node.As<Map>()) std::erase(map->locals, id);
      });
      return true;
    }
    return false;
  }

  Graph& graph_;
  int countdown_;
};

}  // namespace

Graph Shrink(Graph graph, absl::FunctionRef<bool(const Graph&)> fails) {
  for (bool shrank = true; std::exchange(shrank, false);) {
    for (int number = 0;;) {
      Graph smaller = graph;
      if (!Reduction(smaller, number).Make()) break;
      if (Validate(smaller).ok() && fails(smaller)) {
        graph = std::move(smaller);
        shrank = true;
      } else {
        ++number;
      }
    }
  }
  return graph;
}

testing::AssertionResult HoldsForSeed(uint64_t seed, Numerics numerics,
                                      Property property) {
  const Graph graph = RandomGraph(seed, numerics);
  const testing::AssertionResult result = property(graph);
  if (result) return result;
  const Graph small =
      Shrink(graph, [&](const Graph& part) { return !property(part); });
  const std::string text = ToString(small);
  return testing::AssertionFailure()
         << "MECHFUSE_SEEDS=1@" << seed << " fails. Shrunk:\n"
         << "const Graph graph = Parse(R\"("
         << text.substr(text.find("\n\n") + 1) << ")\");\n"
         << property(small).message();
}

}  // namespace mechfuse
