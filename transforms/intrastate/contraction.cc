// Contraction: a product that only a sum uses joins it, a*b + c => muladd(a, b,
// c). The back ends never do this themselves, so that a result does not depend
// on the compiler or on a point's place in a vector. Does nothing
// in strict mode.
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/common/multiply_add.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

void ContractProducts(Graph& graph, PassContext& context) {
  if (!context.fast()) return;
  const ExprSet sensitive = SensitivityOf(graph).exprs;
  int contracted = 0;
  ForEachNode(graph.body(), [&](Node& node) {
    if (!node.As<Tasklet>()) return;
    contracted += Contract(graph.exprs(), MutableRoots(node), sensitive,
                           Differences::kKeep);
  });
  if (contracted > 0) {
    context.Note(absl::StrCat("contract ", contracted, " products"));
  }
}

// A sum becomes a multiply-add and perhaps a negation.
Work WorkOfContraction(const Census& c, const PassSettings&) {
  return WorkOfPass(WorkOfSensitivity(c) + Walks(2, c), 1, Rewritten(c, 2));
}

}  // namespace

Pass Contraction() {
  return MakePass("contraction", PassKind::kIntrastate,
                  "forms fused multiply-adds", ContractProducts,
                  WorkOfContraction);
}

}  // namespace mechfuse
