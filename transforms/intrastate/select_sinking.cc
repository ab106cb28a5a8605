#include "mechfuse/transforms/intrastate/select_sinking.h"

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

constexpr int kMaxDepth = 12;

class Sinker {
 public:
  Sinker(ExprPool& exprs, const std::vector<ExprId>& roots) : exprs_(exprs) {
    for (const ExprId root : roots) ++uses_[root];
    for (const ExprId id : exprs.PostOrder(roots)) {
      for (const ExprId operand : exprs[id].operands) ++uses_[operand];
    }
  }

  // The select of `yes` and `no`, and the weight of the work that it saves.
  struct Merged {
    ExprId id;
    double saved;
  };

  Merged Merge(ExprId condition, ExprId yes, ExprId no, int depth = 0) {
    if (yes == no) return {yes, WeightOf(Op::kSelect)};
    if (depth < kMaxDepth && AreTwins(yes, no)) {
      ExprList operands = exprs_[yes].operands;
      double saved = WeightOf(exprs_[yes].op) + WeightOf(Op::kSelect);
      for (size_t i = 0; i < operands.size(); ++i) {
        const Merged part =
            Merge(condition, operands[i], exprs_[no].operands[i], depth + 1);
        operands[i] = part.id;
        saved += part.saved - WeightOf(Op::kSelect);
      }
      if (saved >= WeightOf(Op::kDiv) / 2 || (depth > 0 && saved > 0)) {
        return {exprs_.WithOperands(yes, operands), saved};
      }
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

}  // namespace

bool SinkSelects(Graph& graph, PassContext& context) {
  ExprPool& exprs = graph.exprs();
  int sunk = 0;
  std::vector<SourceLocation> locations;
  ForEachNode(graph.body(), [&](Node& node) {
    if (!node.As<Tasklet>()) return;
    std::optional<Sinker> sinker;
    const std::vector<ExprId> roots = Roots(node);
    exprs.Rewrite(MutableRoots(node), [&](ExprId, ExprId id) {
      const Expr& expr = exprs[id];
      if (expr.op != Op::kSelect || expr.operands[1] == expr.operands[2]) {
        return id;
      }
      if (!sinker) sinker.emplace(exprs, roots);
      const ExprId merged =
          sinker->Merge(expr.operands[0], expr.operands[1], expr.operands[2])
              .id;
      if (merged != id) ++sunk;
      return merged;
    });
    if (Roots(node) != roots) locations.push_back(node.location);
  });
  if (sunk > 0) {
    context.Note(absl::StrCat("join the sides of ", sunk, " selects"),
                 locations);
  }
  return sunk > 0;
}

}  // namespace mechfuse
