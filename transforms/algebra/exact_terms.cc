#include <cmath>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/steps.h"
#include "mechfuse/transforms/analysis/sensitivity.h"

namespace mechfuse {
namespace {

// The guard can tell when these are near their jumps and poles.
bool IsGuardable(Op op) {
  return IsComparison(op) || op == Op::kLog || op == Op::kPow;
}

bool NeedsExactOperands(const ExprPool& exprs, const Expr& expr) {
  return IsLeaf(expr.op) || expr.op == Op::kCast || expr.op == Op::kMinimum ||
         expr.op == Op::kMaximum ||
         exprs[expr.operands[0]].type == DataType::kFloat32 ||
         (expr.type != DataType::kFloat64 && expr.type != DataType::kBool) ||
         (MagnifiesRounding(expr) && !IsGuardable(expr.op));
}

bool IsProduct(Op op) {
  return op == Op::kMul || op == Op::kDiv || op == Op::kNeg;
}

// The one load from which arithmetic alone computes each term, if there is one.
using Origins = absl::flat_hash_map<ExprId, std::optional<ExprId>>;

std::optional<ExprId> OriginOf(const ExprPool& exprs, ExprId id,
                               const Origins& origins) {
  const Expr& expr = exprs[id];
  if (expr.op == Op::kLoad) return id;
  if (IsExponential(expr.op)) return std::nullopt;
  std::optional<ExprId> origin;
  for (const ExprId operand : expr.operands) {
    if (exprs.AsConstant(operand)) continue;
    if (!origins.at(operand) || (origin && origin != origins.at(operand))) {
      return std::nullopt;
    }
    origin = origins.at(operand);
  }
  return origin;
}

// f(x) - g(x), such as the volume of a thin shell, often cancels for every x.
// Rewritten, it would fail its guard in each step.
bool IsBetweenTwins(const ExprPool& exprs, ExprId id, const Origins& origins) {
  const Expr& expr = exprs[id];
  return (expr.op == Op::kAdd || expr.op == Op::kSub) && origins.at(id) &&
         absl::c_none_of(expr.operands,
                         [&](ExprId x) { return IsLeaf(exprs[x].op); });
}

// The quotients by a steep exponential, such as a sigmoid of a concentration.
// That overflows or underflows for ordinary inputs, which only the plain
// formula takes in its stride.
std::vector<ExprId> SteepQuotients(const ExprPool& exprs,
                                   absl::Span<const ExprId> order,
                                   const Origins& origins) {
  constexpr double kSteepSlope = 1e4;
  ExprSet steep;        // Terms of one load, which they scale by that much.
  ExprSet exponential;  // Their exponentials, and sums with those.
  std::vector<ExprId> quotients;
  for (const ExprId id : order) {
    const Expr& expr = exprs[id];
    const auto holds = [&](const ExprSet& set) {
      return absl::c_any_of(expr.operands,
                            [&](ExprId x) { return set.contains(x); });
    };
    const auto is_large = [&](ExprId x) {
      const std::optional<Value> factor = exprs.AsConstant(x);
      return factor && std::abs(factor->real()) >= kSteepSlope;
    };
    if (expr.type != DataType::kFloat64) continue;
    if (expr.op == Op::kDiv && exponential.contains(expr.operands[1])) {
      quotients.push_back(id);
    } else if ((expr.op == Op::kExp && holds(steep)) ||
               (expr.op == Op::kAdd && holds(exponential))) {
      exponential.insert(id);
    } else if (origins.at(id) &&
               (holds(steep) || (expr.op == Op::kMul &&
                                 absl::c_any_of(expr.operands, is_large)))) {
      steep.insert(id);
    }
  }
  return quotients;
}

}  // namespace

Formulas FormulasOf(ExprPool& exprs, absl::Span<const ExprId> values,
                    std::vector<ExprId> sensitive, const ExprSet& rounding_sums,
                    const ExprSet& invariant) {
  const std::vector<ExprId> order = exprs.PostOrder(values);
  ExprSet exact;
  ExprSet own_invariant;
  Origins origins;
  for (const ExprId id : order) {
    origins.emplace(id, OriginOf(exprs, id, origins));
    if (NeedsExactOperands(exprs, exprs[id]) || rounding_sums.contains(id) ||
        IsBetweenTwins(exprs, id, origins)) {
      sensitive.push_back(id);
    }
    if (!invariant.contains(id)) continue;
    own_invariant.insert(id);
    // The factors of a product may yet cancel.
    if (!IsProduct(exprs[id].op)) exact.insert(id);
  }
  for (const ExprId id : SteepQuotients(exprs, order, origins)) {
    sensitive.push_back(id);
  }
  for (const ExprId id : exprs.PostOrder(sensitive)) exact.insert(id);
  std::vector<ExprId> results;
  ExprSet seen;
  for (const ExprId id : values) {
    if (!exact.contains(id) && !invariant.contains(id) &&
        seen.insert(id).second) {
      results.push_back(id);
    }
  }
  return {exprs, std::move(results), std::move(exact),
          std::move(own_invariant)};
}

}  // namespace mechfuse
