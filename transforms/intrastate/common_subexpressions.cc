#include "mechfuse/transforms/intrastate/common_subexpressions.h"

#include <optional>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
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

}  // namespace

// The first spelling in the graph wins, so equal indices stay equal everywhere.
bool EliminateCommonSubexpressions(Graph& graph, PassContext& context) {
  absl::flat_hash_map<std::tuple<Op, ExprId, ExprId>, ExprId> spellings;
  const int changed =
      RewriteExprs(graph, absl::MakeSpan(graph.body()), [&](ExprId, ExprId id) {
        const Expr& expr = graph.exprs()[id];
        const std::optional<Op> mirror = Mirror(expr.op);
        // Integers are left alone, as shapes would keep the other spelling.
        if (!mirror || expr.type == DataType::kInt64) return id;
        const ExprId a = expr.operands[0];
        const ExprId b = expr.operands[1];
        const ExprId first =
            spellings.try_emplace({expr.op, a, b}, id).first->second;
        spellings.try_emplace({*mirror, b, a}, first);
        return first;
      });
  if (changed > 0) {
    context.Note(absl::StrCat("share mirrored terms in ", changed, " nodes"));
  }
  return changed > 0;
}

}  // namespace mechfuse
