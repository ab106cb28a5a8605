#include "mechfuse/transforms/algebra/formulas.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

// Rate formulas have shorter chains of reciprocals than this.
constexpr int kMinPivots = 3;

template <typename AnyAssumptions, typename Visit>
void ForEachRoot(AnyAssumptions& assumed, Visit visit) {
  for (auto& id : assumed.conditions) visit(id);
  for (auto& limit : assumed.limits) visit(limit.value);
  for (auto& id : assumed.compared) visit(id);
  for (auto& floor : assumed.floors) visit(floor.value);
  for (auto& id : assumed.finite) visit(id);
  for (auto& id : assumed.divisors) visit(id);
}

template <typename T>
void Append(std::vector<T>& list, const std::vector<T>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

}  // namespace

Formulas::Formulas(ExprPool& exprs, std::vector<ExprId> results, ExprSet exact,
                   ExprSet invariant)
    : exprs_(exprs),
      results_(std::move(results)),
      exact_(std::move(exact)),
      invariant_(std::move(invariant)) {}

std::optional<double> Formulas::Constant(ExprId id) const {
  const Expr& expr = exprs_[id];
  if (expr.op != Op::kConstant || !IsFloat(expr.type)) return std::nullopt;
  return expr.constant().real();
}

std::optional<std::array<Summand, 2>> Formulas::Summands(ExprId id) {
  const Expr& sum = exprs_[id];
  if (sum.op != Op::kAdd && sum.op != Op::kSub) return std::nullopt;
  const auto summand = [&](ExprId term, bool negative) -> Summand {
    if (exprs_[term].op == Op::kNeg) {
      return {exprs_[term].operands[0], !negative};
    }
    const double constant = Constant(term).value_or(0);
    if (constant < 0) return {Real(-constant, sum.type), !negative};
    return {term, negative};
  };
  return std::array{summand(sum.operands[0], false),
                    summand(sum.operands[1], sum.op == Op::kSub)};
}

ExprId Formulas::Real(double value, DataType type) {
  const ExprId id = exprs_.Real(value, type);
  exact_.insert(id);
  invariant_.insert(id);
  return id;
}

ExprId Formulas::Make(Op op, ExprList operands) {
  return Classified(exprs_.Make(op, std::move(operands)));
}

ExprId Formulas::Cast(DataType to, ExprId operand) {
  if (exprs_[operand].type == to) return operand;
  const std::optional<double> constant = Constant(operand);
  return constant ? Real(*constant, to) : Classified(exprs_.Cast(to, operand));
}

ExprId Formulas::Classified(ExprId id) {
  if (absl::c_all_of(exprs_[id].operands,
                     [&](ExprId operand) { return IsInvariant(operand); })) {
    invariant_.insert(id);
  }
  return id;
}

std::vector<ExprId> Formulas::Roots() const {
  std::vector<ExprId> roots = results_;
  ForEachRoot(assumed_, [&](ExprId id) { roots.push_back(id); });
  return roots;
}

std::vector<ExprId> Formulas::Order(absl::Span<const ExprId> roots) const {
  std::vector<ExprId> order = exprs_.PostOrder(roots);
  ExprSet needed(roots.begin(), roots.end());
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    if (!needed.contains(*id) || IsExact(*id)) continue;
    needed.insert(exprs_[*id].operands.begin(), exprs_[*id].operands.end());
  }
  std::erase_if(order, [&](ExprId id) { return !needed.contains(id); });
  return order;
}

ExprSet Formulas::LinearSystems() const {
  const auto is_arithmetic = [&](ExprId id) {
    return !IsExact(id) && !IsFunction(exprs_[id].op);
  };
  const std::vector<ExprId> order = Order();
  absl::flat_hash_map<ExprId, int> pivots;  // In the longest chain so far.
  ExprSet systems;
  for (const ExprId id : order) {
    if (!is_arithmetic(id)) continue;
    const Expr& expr = exprs_[id];
    int chain = 0;
    for (const ExprId x : expr.operands) chain = std::max(chain, pivots[x]);
    if (expr.op == Op::kDiv && Constant(expr.operands[0]) == 1) {
      const Op below = exprs_[expr.operands[1]].op;
      if (below == Op::kAdd || below == Op::kSub) ++chain;
    }
    pivots[id] = chain;
    if (chain >= kMinPivots) systems.insert(id);
  }
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    if (!systems.contains(*id) || !is_arithmetic(*id)) continue;
    systems.insert(exprs_[*id].operands.begin(), exprs_[*id].operands.end());
  }
  return systems;
}

void Formulas::Rewrite(ExprPool::Rule rule) {
  const std::vector<ExprId> order = Order();
  Assumptions earlier = std::exchange(assumed_, {});
  absl::flat_hash_map<ExprId, ExprId> replacements;
  for (const ExprId id : order) {
    if (IsExact(id)) {
      replacements[id] = id;
      continue;
    }
    ExprList operands = exprs_[id].operands;
    for (ExprId& operand : operands) operand = replacements.at(operand);
    const ExprId rebuilt = Classified(exprs_.WithOperands(id, operands));
    replacements[id] = rule(id, rebuilt);
  }
  const Assumptions added = std::exchange(assumed_, std::move(earlier));
  ReplaceRoots([&](ExprId id) { return replacements.at(id); });
  Append(assumed_.conditions, added.conditions);
  Append(assumed_.limits, added.limits);
  Append(assumed_.compared, added.compared);
  Append(assumed_.floors, added.floors);
  Append(assumed_.finite, added.finite);
  Append(assumed_.divisors, added.divisors);
}

void Formulas::ReplaceRoots(absl::FunctionRef<ExprId(ExprId)> replacement) {
  for (ExprId& id : results_) id = replacement(id);
  ForEachRoot(assumed_, [&](ExprId& id) { id = replacement(id); });
}

}  // namespace mechfuse
