// The terms of a repeated body that are the same every time, and their move to
// a tasklet ahead of it.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_INVARIANTS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_INVARIANTS_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

struct HoistRules {
  Scope fixed;  // The ranges that stay around the hoisted terms.
  // Whether loads of array elements, and indices that hold them, are worth
  // hoisting by themselves.
  bool hoist_loads = false;
  // Whether the body is sure to run. Then a load outside its branches and
  // loops may move even if it is not proved to be in bounds.
  bool body_runs = false;
  // Containers whose indices must stay as written, since the proof that a map
  // is independent may rest on them. Matters only with `hoist_loads`.
  DataSet keep_indices;
};

// `repeater` is a map or a loop. Returns all invariant terms of the values that
// it stores or tests, outside rare branches and calls.
ExprSet InvariantExprs(const Graph& graph, const Node& repeater,
                       const HoistRules& rules);

// The largest invariant terms that are worth a register, in program order.
std::vector<ExprId> InvariantTerms(const Graph& graph, const Node& repeater,
                                   const HoistRules& rules);

Proposal ProposeHoisting(const Graph& graph, const Node& repeater,
                         absl::Span<const ExprId> terms, bool needs_launch);

// Makes the body of `repeater` load `terms` from new scalars: locals of
// `owner`, or transients if that is null. Returns the tasklet that sets them.
Node Hoist(Graph& graph, Node& repeater, absl::Span<const ExprId> terms,
           const HoistRules& rules, Map* owner);

// Bounds finding the terms of each repeater at one level of nesting.
Work WorkOfInvariants(const Census& census);
// Bounds a pass that hoists from every loop or map.
Work WorkOfHoisting(const Census& census, const PassSettings& settings);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_INVARIANTS_H_
