#include <utility>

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

}  // namespace

Formulas FormulasOf(ExprPool& exprs, absl::Span<const ExprId> values,
                    std::vector<ExprId> sensitive, const ExprSet& rounding_sums,
                    const ExprSet& invariant) {
  const std::vector<ExprId> order = exprs.PostOrder(values);
  ExprSet exact;
  ExprSet own_invariant;
  for (const ExprId id : order) {
    if (NeedsExactOperands(exprs, exprs[id]) || rounding_sums.contains(id)) {
      sensitive.push_back(id);
    }
    if (!invariant.contains(id)) continue;
    own_invariant.insert(id);
    // The factors of a product may yet cancel.
    if (!IsProduct(exprs[id].op)) exact.insert(id);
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
