#include "mechfuse/mechanisms/lowering/flow.h"

#include <optional>
#include <set>
#include <string>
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

struct GuardedStore {
  const Store* store;
  std::vector<ExprId> conditions;
};

void CollectStores(const Block& block, const std::vector<ExprId>& conditions,
                   std::vector<GuardedStore>& stores) {
  for (const Node& node : block) {
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        stores.push_back({&store, conditions});
      }
      continue;
    }
    std::vector<ExprId> inner = conditions;
    for (const ExprId root : Roots(node)) inner.push_back(root);
    for (const Block* body : Bodies(node)) CollectStores(*body, inner, stores);
  }
}

}  // namespace

Flow AnalyzeFlow(const Graph& graph, const Block& block) {
  return FlowAnalysis(graph).Run(block);
}

void VisitStoresUntilStable(
    const ExprPool& exprs, const Block& block,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId>)> visit) {
  std::vector<GuardedStore> stores;
  CollectStores(block, {}, stores);
  std::map<DataId, std::vector<size_t>> readers;
  std::set<size_t> pending;
  for (size_t k = 0; k < stores.size(); ++k) {
    std::vector<ExprId> roots = stores[k].conditions;
    roots.push_back(stores[k].store->value);
    for (const ExprId id : exprs.PostOrder(roots)) {
      if (exprs[id].op == Op::kLoad) readers[exprs[id].data()].push_back(k);
    }
    pending.insert(k);
  }
  while (!pending.empty()) {
    const auto& [store, conditions] =
        stores[pending.extract(pending.begin()).value()];
    if (!visit(*store, conditions)) continue;
    const std::vector<size_t>& affected = readers[store->target.data];
    pending.insert(affected.begin(), affected.end());
  }
}

bool LoadsAny(const ExprPool& exprs, ExprId root,
              absl::FunctionRef<bool(DataId)> matches) {
  return exprs.Contains(root, [&](const Expr& expr) {
    return expr.op == Op::kLoad && matches(expr.data());
  });
}

bool MindsZero(const Graph& graph, const Block& block, DataSet states,
               Poles poles) {
  const ExprPool& exprs = graph.exprs();
  const auto is_state = [&](DataId data) { return states.contains(data); };
  VisitStoresUntilStable(
      exprs, block, [&](const Store& store, absl::Span<const ExprId>) {
        const bool is_mechanisms =
            graph.data(store.target.data).name.find('.') != std::string::npos;
        return is_mechanisms && LoadsAny(exprs, store.value, is_state) &&
               states.insert(store.target.data).second;
      });
  bool minds = false;
  ForEachNode(block, [&](const Node& node) {
    absl::flat_hash_set<ExprId> tainted;
    for (const ExprId id : exprs.PostOrder(Roots(node))) {
      const Expr& expr = exprs[id];
      if (expr.op == Op::kLoad && is_state(expr.data())) tainted.insert(id);
      for (size_t k = 0; k < expr.operands.size(); ++k) {
        if (!tainted.contains(expr.operands[k])) continue;
        if (poles == Poles::kIgnore && expr.op == Op::kDiv &&
            !tainted.contains(id) && k == 1) {
          continue;
        }
        tainted.insert(id);
        if (IsComparison(expr.op)) {
          const std::optional<Value> bound =
              exprs.AsConstant(expr.operands[1 - k]);
          minds |= bound == Value::Real(0);
        }
        const std::optional<Value> last =
            exprs.AsConstant(expr.operands.back());
        minds |= (expr.op == Op::kDiv && k == 1) || expr.op == Op::kLog ||
                 expr.op == Op::kLog10 ||
                 (expr.op == Op::kPow && k == 0 && !(last && last->real() > 0));
      }
    }
  });
  return minds;
}

}  // namespace mechfuse::lowering
