// Forms multiply-adds: a*b + c => muladd(a, b, c), if only the sum uses a*b.
#ifndef MECHFUSE_TRANSFORMS_COMMON_MULTIPLY_ADD_H_
#define MECHFUSE_TRANSFORMS_COMMON_MULTIPLY_ADD_H_

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "mechfuse/graph/expr.h"
#include "mechfuse/transforms/analysis/id_sets.h"

namespace mechfuse {

// How often each term below `roots` is an operand or a root.
absl::flat_hash_map<ExprId, int> CountUses(const ExprPool& exprs,
                                           absl::Span<const ExprId> roots);

// What becomes of a*b - c*d. Once contracted, it is no longer exactly zero
// where the products are equal.
enum class Differences { kKeep, kContract };

// Leaves the `kept` terms alone. Returns the number of products taken in.
int Contract(ExprPool& exprs, absl::Span<ExprId* const> roots,
             const ExprSet& kept, Differences differences);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_MULTIPLY_ADD_H_
