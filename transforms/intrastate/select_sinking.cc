// Select sinking: where both sides of a select do the same costly work on
// different values, it chooses the values and does the work once.
//
//   select(c, 2*exp(a), 3*exp(b))  =>  select(c, 2, 3)*exp(select(c, a, b))
//
// Exact, as every operation is pure and total.
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/multiply_add.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

constexpr int kMaxSinkingDepth = 12;

class Sinker {
 public:
  Sinker(ExprPool& exprs, const std::vector<ExprId>& roots)
      : exprs_(exprs), uses_(CountUses(exprs, roots)) {}

  // The select of `yes` and `no`, and the weight of the work that it saves.
  struct Merged {
    ExprId id;
    double saved;
  };

  Merged Merge(ExprId condition, ExprId yes, ExprId no, int depth = 0) {
    CountVisits(1);
    if (yes == no) return {yes, WeightOf(Op::kSelect)};
    if (depth < kMaxSinkingDepth && AreTwins(yes, no)) {
      ExprList operands = exprs_[yes].operands;
      double saved = WeightOf(exprs_[yes].op) + WeightOf(Op::kSelect);
      for (size_t i = 0; i < operands.size(); ++i) {
        const Merged part =
            Merge(condition, operands[i], exprs_[no].operands[i], depth + 1);
        operands[i] = part.id;
        saved += part.saved - WeightOf(Op::kSelect);
      }
      if (saved > 0) return {exprs_.WithOperands(yes, operands), saved};
    }
    return {exprs_.Make(Op::kSelect, {condition, yes, no}), 0};
  }

 private:
  // Work that others need would not be saved. Selects stay whole, since other
  // passes know some by their shape.
  bool AreTwins(ExprId a, ExprId b) const {
    const auto is_private = [&](ExprId id) {
      const auto found = uses_.find(id);
      return found != uses_.end() && found->second == 1;
    };
    return exprs_[a].op == exprs_[b].op && IsComputation(exprs_[a].op) &&
           IsFloat(exprs_[a].type) && is_private(a) && is_private(b);
  }

  ExprPool& exprs_;
  absl::flat_hash_map<ExprId, int> uses_;
};

Proposal ProposeSinking(double saved, const SourceLocation& location) {
  Proposal proposal{
      "join the two sides of a select", {location}, {.operations = saved}};
  if (saved < WeightOf(Op::kDiv) / 2) {
    proposal.objection = {Reason::kSmallGain,
                          "it saves less than half a division"};
  }
  return proposal;
}

void SinkSelects(Graph& graph, PassContext& context) {
  ExprPool& exprs = graph.exprs();
  const ExprSet frozen = TermsOfCalls(graph);
  ForEachNode(graph.body(), [&](Node& node) {
    if (!node.As<Tasklet>()) return;
    std::optional<Sinker> sinker;
    const std::vector<ExprId> roots = Roots(node);
    exprs.Rewrite(MutableRoots(node), [&](ExprId original, ExprId id) {
      const Expr& expr = exprs[id];
      if (expr.op != Op::kSelect || expr.operands[1] == expr.operands[2] ||
          frozen.contains(original)) {
        return id;
      }
      if (!sinker) sinker.emplace(exprs, roots);
      const auto [merged, saved] =
          sinker->Merge(expr.operands[0], expr.operands[1], expr.operands[2]);
      if (saved == 0 ||
          !context.Accepts(ProposeSinking(saved, node.location))) {
        return id;
      }
      return merged;
    });
  });
}

// A term is paired with its twin at most once. The two merge only if that saves
// work, so they become at most one term and two selects.
Work WorkOfSelectSinking(const Census& c, const PassSettings&) {
  return WorkOfPass(Walks(4, c), c.terms, Rewritten(c, 2));
}

}  // namespace

Pass SelectSinking() {
  return MakePass("select-sinking", PassKind::kIntrastate,
                  "does the work of both sides of a select once", SinkSelects,
                  WorkOfSelectSinking);
}

}  // namespace mechfuse
