#include "mechfuse/transforms/common/multiply_add.h"

#include <vector>

namespace mechfuse {
namespace {

// `sum` with its operand at `position`, a product, taken into it.
ExprId Fused(ExprPool& exprs, const Expr& sum, int position) {
  ExprList operands = exprs[sum.operands[position]].operands;
  operands.push_back(sum.operands[1 - position]);
  if (sum.op == Op::kSub) {
    // Folding would copy a quotient, to put the sign into its numerator.
    const int factor = exprs[operands[0]].op == Op::kDiv ? 1 : 0;
    ExprId& subtracted = operands[position == 0 ? 2 : factor];
    subtracted = exprs.Make(Op::kNeg, {subtracted});
  }
  return exprs.Make(Op::kMulAdd, operands);
}

}  // namespace

absl::flat_hash_map<ExprId, int> CountUses(const ExprPool& exprs,
                                           absl::Span<const ExprId> roots) {
  absl::flat_hash_map<ExprId, int> uses;
  for (const ExprId root : roots) ++uses[root];
  for (const ExprId id : exprs.PostOrder(roots)) {
    for (const ExprId operand : exprs[id].operands) ++uses[operand];
  }
  return uses;
}

int Contract(ExprPool& exprs, absl::Span<ExprId* const> roots,
             const ExprSet& kept, Differences differences) {
  std::vector<ExprId> values;
  for (const ExprId* root : roots) values.push_back(*root);
  absl::flat_hash_map<ExprId, int> uses = CountUses(exprs, values);
  int contracted = 0;
  exprs.Rewrite(roots, [&](ExprId original, ExprId id) {
    const Expr& sum = exprs[id];
    if (kept.contains(original)) return original;
    if (!IsFloat(sum.type) || (sum.op != Op::kAdd && sum.op != Op::kSub)) {
      return id;
    }
    const auto is_product = [&](int i) {
      return exprs[sum.operands[i]].op == Op::kMul;
    };
    if (differences == Differences::kKeep && sum.op == Op::kSub &&
        is_product(0) && is_product(1)) {
      return id;
    }
    for (const int i : {1, 0}) {
      if (is_product(i) && uses[exprs[original].operands[i]] == 1) {
        ++contracted;
        return Fused(exprs, sum, i);
      }
    }
    return id;
  });
  return contracted;
}

}  // namespace mechfuse
