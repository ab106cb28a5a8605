#include "mechfuse/mechanisms/lowering/flow.h"

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "mechfuse/graph/analysis/coverage.h"

namespace mechfuse::lowering {
namespace {

struct ConditionalStore {
  const Store* store;
  std::vector<ExprId> conditions;
};

void CollectStores(const Block& block, const std::vector<ExprId>& conditions,
                   std::vector<ConditionalStore>& stores) {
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
  const Coverage coverage(graph, block, {});
  Flow flow{coverage.old_values(), coverage.written(), coverage.written()};
  ForEachNode(block, [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      if (!coverage.Writes(store.target)) {
        flow.always_written.erase(store.target.data);
      }
    }
  });
  return flow;
}

void VisitStoresUntilStable(
    const ExprPool& exprs, const Block& block,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId>)> visit) {
  std::vector<ConditionalStore> stores;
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

bool NeedsSubnormals(const Graph& graph, const Block& block, DataSet states,
                     Poles poles) {
  const ExprPool& exprs = graph.exprs();
  const auto is_state = [&](DataId data) { return states.contains(data); };
  VisitStoresUntilStable(
      exprs, block, [&](const Store& store, absl::Span<const ExprId>) {
        const Data& target = graph.data(store.target.data);
        const bool is_mechanisms =
            target.storage == Storage::kLocal || !target.owner.empty();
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
