// Builds indices in one spelling, so that equal ones become one expression.
#ifndef MECHFUSE_TRANSFORMS_COMMON_INDICES_H_
#define MECHFUSE_TRANSFORMS_COMMON_INDICES_H_

#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

ExprId Spell(Graph& graph, const Affine& form);

// (i + 1) - 1 becomes i. The value is the same, even where it wraps.
ExprId Respell(Graph& graph, ExprId index);

// a - b, respelled.
ExprId Difference(Graph& graph, ExprId a, ExprId b);

// The range of which `index` is the iterator plus something that depends on no
// range of `ranges` and on no load. Null if there is none.
const Range* ShiftedRange(const Graph& graph, ExprId index,
                          absl::Span<const Range> ranges);

// A map with no body yet, over all elements of an array of `shape`.
Map MapOverElements(Graph& graph, const ExprList& shape);

// The point of `ranges`, as indices.
ExprList IteratorsOf(Graph& graph, absl::Span<const Range> ranges);

// Whether `value` could be an extent: it has only constants and argument
// symbols.
bool IsKnownAtCall(const Graph& graph, ExprId value);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_INDICES_H_
