#include "mechfuse/mechanisms/lowering/flow.h"

#include <utility>
#include <vector>

namespace mechfuse::lowering {
namespace {

class FlowAnalysis {
 public:
  explicit FlowAnalysis(const Graph& graph) : exprs_(graph.exprs()) {}

  Flow Run(const Block& block) && {
    Visit(block);
    return std::move(flow_);
  }

 private:
  void Visit(const Block& block) {
    for (const Node& node : block) Visit(node);
  }

  void Visit(const Node& node) {
    for (const ExprId id : exprs_.PostOrder(Roots(node))) {
      if (exprs_[id].op == Op::kLoad) Read(exprs_[id].data(), node.location);
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        if (store.accumulates) Read(store.target.data, store.location);
        Define(store.target.data);
      }
    } else if (const auto* branch = node.As<Branch>()) {
      const std::vector<DataId> then = VisitOptional(branch->then_body);
      const DataSet by_then(then.begin(), then.end());
      for (const DataId data : VisitOptional(branch->else_body)) {
        if (by_then.contains(data)) Define(data);
      }
    } else if (node.As<Loop>() != nullptr || node.As<While>() != nullptr) {
      VisitOptional(*Bodies(node).front());
    } else {
      for (const Block* body : Bodies(node)) Visit(*body);
    }
  }

  // Visits a block that may not run, and returns what it defines if it does.
  std::vector<DataId> VisitOptional(const Block& block) {
    std::vector<DataId> outer = std::exchange(defined_here_, {});
    Visit(block);
    for (const DataId data : defined_here_) flow_.always_written.erase(data);
    return std::exchange(defined_here_, std::move(outer));
  }

  void Read(DataId data, const SourceLocation& location) {
    if (!flow_.always_written.contains(data)) {
      flow_.inputs.try_emplace(data, location);
    }
  }

  void Define(DataId data) {
    flow_.written.insert(data);
    if (flow_.always_written.insert(data).second) defined_here_.push_back(data);
  }

  const ExprPool& exprs_;
  Flow flow_;
  std::vector<DataId> defined_here_;
};

bool VisitStores(
    const Block& block, std::vector<ExprId>& conditions,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId>)> visit) {
  bool changed = false;
  for (const Node& node : block) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        changed |= visit(store, conditions);
      }
      continue;
    }
    const size_t outer = conditions.size();
    for (const ExprId root : Roots(node)) conditions.push_back(root);
    for (const Block* body : Bodies(node)) {
      changed |= VisitStores(*body, conditions, visit);
    }
    conditions.resize(outer);
  }
  return changed;
}

}  // namespace

Flow AnalyzeFlow(const Graph& graph, const Block& block) {
  return FlowAnalysis(graph).Run(block);
}

int VisitStoresUntilStable(
    const Block& block,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId>)> visit) {
  std::vector<ExprId> conditions;
  int sweeps = 1;
  while (VisitStores(block, conditions, visit)) ++sweeps;
  return sweeps;
}

bool LoadsAny(const ExprPool& exprs, ExprId root,
              absl::FunctionRef<bool(DataId)> matches) {
  return exprs.Contains(root, [&](const Expr& expr) {
    return expr.op == Op::kLoad && matches(expr.data());
  });
}

}  // namespace mechfuse::lowering
