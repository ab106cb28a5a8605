#include "mechfuse/codegen/schedule.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"

namespace mechfuse {
namespace {

ExprList OperandsOf(const Store& store) {
  ExprList operands = store.target.indices;
  operands.push_back(store.value);
  return operands;
}

}  // namespace

std::vector<Step> DepthFirst(const ExprPool& exprs, const Tasklet& tasklet) {
  std::vector<ExprId> roots;
  for (const Store& store : tasklet.stores) {
    for (const ExprId operand : OperandsOf(store)) roots.push_back(operand);
  }
  const std::vector<ExprId> order = exprs.PostOrder(roots);
  absl::flat_hash_map<ExprId, size_t> position;
  absl::flat_hash_map<DataId, size_t> last_access;
  for (size_t i = 0; i < order.size(); ++i) {
    position[order[i]] = i;
    const Expr& expr = exprs[order[i]];
    if (expr.op == Op::kLoad) last_access[expr.data()] = i;
  }

  std::vector<Step> steps;
  std::vector<std::vector<const Store*>> stores_after(order.size());
  size_t next = 0;
  for (const Store& store : tasklet.stores) {
    size_t computed = 0;
    for (const ExprId operand : OperandsOf(store)) {
      computed = std::max(computed, position[operand]);
    }
    size_t& slot = last_access[store.target.data];
    slot = std::max(slot, computed);
    if (slot < next) {
      steps.push_back({&store});
      continue;
    }
    stores_after[slot].push_back(&store);
    for (; next <= computed; ++next) {
      steps.push_back({&store, order[next]});
      for (const Store* due : stores_after[next]) steps.push_back({due});
    }
  }
  return steps;
}

}  // namespace mechfuse
