// Common-subexpression elimination. Equal expressions in a tasklet are one
// already, and register promotion joins tasklets; this makes equal those that
// differ only in the order of operands, as a*b and b*a, or a < b and b > a.
// Exact.
#include <optional>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The operation that gives the same result from swapped operands.
std::optional<Op> Mirror(Op op) {
  if (IsCommutative(op)) return op;
  // clang-format off
  switch (op) {
    case Op::kLt: return Op::kGt;
    case Op::kGt: return Op::kLt;
    case Op::kLe: return Op::kGe;
    case Op::kGe: return Op::kLe;
    default: return std::nullopt;
  }
  // clang-format on
}

// The first spelling in the graph wins, so equal indices stay equal everywhere.
void EliminateCommonSubexpressions(Graph& graph, PassContext& context) {
  absl::flat_hash_map<std::tuple<Op, ExprId, ExprId>, ExprId> spellings;
  const ExprSet frozen = TermsOfCalls(graph);
  const int changed = RewriteExprs(
      graph, absl::MakeSpan(graph.body()), [&](ExprId original, ExprId id) {
        const Expr& expr = graph.exprs()[id];
        const std::optional<Op> mirror = Mirror(expr.op);
        // Integers are left alone, as shapes would keep the other spelling.
        if (!mirror || expr.type == DataType::kInt64) return id;
        const ExprId a = expr.operands[0];
        const ExprId b = expr.operands[1];
        const ExprId first =
            spellings.try_emplace({expr.op, a, b}, id).first->second;
        spellings.try_emplace({*mirror, b, a}, first);
        return frozen.contains(original) ? original : first;
      });
  if (changed > 0) {
    context.Note(absl::StrCat("share mirrored terms in ", changed, " nodes"));
  }
}

// One walk finds the calls, and one rebuilds each term at most once.
Work WorkOfSharingTerms(const Census& c, const PassSettings&) {
  return WorkOfPass(Walks(2, c), 1, Rewritten(c, 1));
}

}  // namespace

Pass CommonSubexpressionElimination() {
  return MakePass("common-subexpression-elimination", PassKind::kIntrastate,
                  "shares terms that differ in operand order",
                  EliminateCommonSubexpressions, WorkOfSharingTerms);
}

}  // namespace mechfuse
