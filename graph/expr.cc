#include "mechfuse/graph/expr.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {

ExprId ExprPool::Constant(Value value) {
  return Intern({Op::kConstant, value.type(), value.bits(), {}});
}

ExprId ExprPool::Symbol(SymbolId symbol) {
  return Intern(
      {Op::kSymbol, DataType::kInt64, static_cast<int64_t>(symbol), {}});
}

ExprId ExprPool::Load(DataId data, DataType stored, ExprList indices) {
  return Intern({Op::kLoad, ComputeType(stored), static_cast<int64_t>(data),
                 std::move(indices)});
}

ExprId ExprPool::Cast(DataType to, ExprId operand) {
  return Intern({Op::kCast, to, 0, {operand}});
}

ExprId ExprPool::Make(Op op, ExprList operands) {
  const DataType type = IsComparison(op) || operands.empty()
                            ? DataType::kBool
                            : (*this)[operands.back()].type;
  return Intern({op, type, 0, std::move(operands)});
}

ExprId ExprPool::WithOperands(ExprId id, ExprList operands) {
  const Expr& expr = (*this)[id];
  if (operands == expr.operands) return id;
  return Intern({expr.op, expr.type, expr.payload, std::move(operands)});
}

std::optional<Value> ExprPool::AsConstant(ExprId id) const {
  const Expr& expr = (*this)[id];
  if (expr.op != Op::kConstant) return std::nullopt;
  return expr.constant();
}

std::vector<ExprId> ExprPool::PostOrder(absl::Span<const ExprId> roots) const {
  struct Frame {
    ExprId id;
    size_t next_operand;
  };
  std::vector<ExprId> order;
  absl::flat_hash_set<ExprId> seen;
  absl::InlinedVector<Frame, 32> stack;
  order.reserve(16);
  seen.reserve(16);
  for (const ExprId root : roots) {
    if (seen.insert(root).second) stack.push_back({root, 0});
    while (!stack.empty()) {
      Frame& top = stack.back();
      const ExprList& operands = (*this)[top.id].operands;
      if (top.next_operand == operands.size()) {
        order.push_back(top.id);
        stack.pop_back();
      } else if (const ExprId operand = operands[top.next_operand++];
                 seen.insert(operand).second) {
        stack.push_back({operand, 0});
      }
    }
  }
  CountVisits(1 + order.size());
  return order;
}

bool ExprPool::Contains(ExprId root,
                        absl::FunctionRef<bool(const Expr&)> matches) const {
  if ((*this)[root].operands.empty()) return matches((*this)[root]);
  const std::vector<ExprId> all = PostOrder({root});
  return std::any_of(all.begin(), all.end(),
                     [&](ExprId id) { return matches((*this)[id]); });
}

void ExprPool::Rewrite(absl::Span<ExprId* const> roots, Rule rule) {
  ExprList originals;
  for (const ExprId* root : roots) originals.push_back(*root);
  const std::vector<ExprId> order = PostOrder(originals);
  absl::flat_hash_map<ExprId, ExprId> replacements;
  replacements.reserve(order.size());
  for (const ExprId id : order) {
    ExprList operands = (*this)[id].operands;
    for (ExprId& operand : operands) operand = replacements[operand];
    replacements[id] = rule(id, WithOperands(id, std::move(operands)));
  }
  for (ExprId* root : roots) *root = replacements[*root];
}

ExprId ExprPool::Intern(Expr expr) {
  const auto [entry, added] =
      ids_.try_emplace(expr, static_cast<ExprId>(exprs_.size()));
  if (added) exprs_.push_back(std::move(expr));
  return entry->second;
}

}  // namespace mechfuse
