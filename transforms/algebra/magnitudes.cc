#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// The terms that the conditions of `risk` are made of.
ExprSet TestedIn(const ExprPool& exprs, ExprId risk) {
  std::vector<ExprId> conditions;
  for (const ExprId id : exprs.PostOrder({risk})) {
    if (exprs[id].type == DataType::kBool) conditions.push_back(id);
  }
  const std::vector<ExprId> terms = exprs.PostOrder(conditions);
  return {terms.begin(), terms.end()};
}

}  // namespace

void DropMagnitudes(Formulas& formulas, std::vector<ExprId>& values) {
  const ExprSet tested = TestedIn(formulas.exprs(), values.back());
  // By their condition, which the two parts of a quotient share.
  absl::flat_hash_map<ExprId, bool> may_drop;
  ExprSet parts;
  for (const auto& floor : formulas.assumed().floors) {
    const Expr& part = formulas[floor.value];
    if (part.op != Op::kSelect) return;
    parts.insert(floor.value);
    may_drop.emplace(part.operands[0], true).first->second &=
        formulas[part.operands[2]].op == Op::kAbs &&
        !tested.contains(floor.value);
  }
  std::vector<ExprId*> roots;
  for (ExprId& value : values) roots.push_back(&value);
  formulas.exprs().Rewrite(roots, [&](ExprId original, ExprId id) {
    if (!parts.contains(original) ||
        !may_drop.at(formulas[original].operands[0])) {
      return id;
    }
    ExprList operands = formulas[id].operands;
    operands[2] = formulas[operands[2]].operands[0];
    return formulas.Make(Op::kSelect, operands);
  });
}

}  // namespace mechfuse
