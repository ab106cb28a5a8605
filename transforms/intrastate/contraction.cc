#include "mechfuse/transforms/intrastate/contraction.h"

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/sensitivity.h"

namespace mechfuse {
namespace {

absl::flat_hash_map<ExprId, int> CountUses(const ExprPool& exprs,
                                           absl::Span<ExprId* const> places) {
  std::vector<ExprId> roots;
  for (const ExprId* place : places) roots.push_back(*place);
  absl::flat_hash_map<ExprId, int> uses;
  for (const ExprId root : roots) ++uses[root];
  for (const ExprId id : exprs.PostOrder(roots)) {
    for (const ExprId operand : exprs[id].operands) ++uses[operand];
  }
  return uses;
}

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

int Contract(ExprPool& exprs, absl::Span<ExprId* const> roots,
             const absl::flat_hash_set<ExprId>& kept, Differences differences) {
  absl::flat_hash_map<ExprId, int> uses = CountUses(exprs, roots);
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

bool ContractProducts(Graph& graph, PassContext& context) {
  if (!context.fast()) return false;
  const absl::flat_hash_set<ExprId> sensitive = SensitivityOf(graph).exprs;
  int contracted = 0;
  ForEachNode(graph.body(), [&](Node& node) {
    if (!node.As<Tasklet>()) return;
    contracted += Contract(graph.exprs(), MutableRoots(node), sensitive,
                           Differences::kKeep);
  });
  if (contracted > 0) {
    context.Note(absl::StrCat("contract ", contracted, " products"));
  }
  return contracted > 0;
}

}  // namespace mechfuse
