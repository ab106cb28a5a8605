// Contraction: a product that only a sum uses joins it, a*b + c => muladd(a, b,
// c). The back ends never do this themselves, so that a result does not depend
// on the compiler or on a point's place in a vector. Intrastate; does nothing
// in strict mode.
#ifndef MECHFUSE_TRANSFORMS_INTRASTATE_CONTRACTION_H_
#define MECHFUSE_TRANSFORMS_INTRASTATE_CONTRACTION_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

bool ContractProducts(Graph& graph, PassContext& context);

// What becomes of a*b - c*d, which contraction keeps from cancelling exactly.
enum class Differences { kKeep, kContract };

// The same for some expressions, all but the `kept` terms. Returns the number
// of products taken in.
int Contract(ExprPool& exprs, absl::Span<ExprId* const> roots,
             const absl::flat_hash_set<ExprId>& kept, Differences differences);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTRASTATE_CONTRACTION_H_
