#include "mechfuse/mechanisms/merge/scalar_code.h"

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

// Below this, the first term that the series leaves out is under 5e-17.
constexpr double kShortStep = 0.0625;

// The odd and the even terms do not wait for each other. The 1 comes last, so
// that 1 - exp(x) loses the digits that it loses in the member.
Term Series(Term x) {
  const Term square = x * x;
  const Term even =
      1.0 / 2 +
      square * (1.0 / 24 + square * (1.0 / 720 + square * (1.0 / 40320)));
  const Term odd = 1.0 / 6 + square * (1.0 / 120 + square * (1.0 / 5040));
  return 1.0 + (x + square * (even + x * odd));
}

ExprId Expanded(Graph& graph, ExprId id,
                const absl::flat_hash_set<DataId>& steps) {
  ExprPool& exprs = graph.exprs();
  const Expr& power = exprs[id];
  if (power.op != Op::kExp || !ReadsAny(graph, power.operands[0], steps)) {
    return id;
  }
  const Term x(exprs, power.operands[0]);
  return lowering::Select(lowering::Less(Call(Op::kAbs, x), kShortStep),
                          Series(x), {exprs, id})
      .id();
}

}  // namespace

int ScalarCost(const Graph& graph, const Block& code) {
  int cost = 0;
  ForEachOrdinaryNode(code, [&](const Node& node) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      cost += TraitsOf(graph.exprs()[id].op).cost.scalar;
    }
  });
  return cost;
}

void ExpandShortSteps(Graph& graph, Block& code,
                      const absl::flat_hash_set<DataId>& steps) {
  for (Node& node : code) {
    if (IsRare(node)) continue;
    RewriteExprs(graph, {&node, 1}, [&](ExprId /*original*/, ExprId id) {
      return Expanded(graph, id, steps);
    });
  }
}

}  // namespace mechfuse::merge
