// How values flow into and out of lowered code, which may be whole maps or a
// part of one map's body.
#ifndef MECHFUSE_MECHANISMS_LOWERING_FLOW_H_
#define MECHFUSE_MECHANISMS_LOWERING_FLOW_H_

#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse::lowering {

using DataSet = absl::flat_hash_set<DataId>;

struct Flow {
  // What may be read before it is written, and where that first happens.
  std::map<DataId, SourceLocation> inputs;
  DataSet written;
  DataSet always_written;  // In every element that the code may write.
};

Flow AnalyzeFlow(const Graph& graph, const Block& block);

// Calls `visit` with every store and the conditions that it stands under. If a
// call reports that it has learnt more of the target, the stores that depend on
// that are visited again. So analyses that ignore order reach their fixed
// point.
void VisitStoresUntilStable(
    const ExprPool& exprs, const Block& block,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId> conditions)>
        visit);

// Whether k/x counts, in which only x is tiny. With a `k` of ordinary size it
// overflows among the subnormal numbers too.
enum class Poles { kCount, kIgnore };

// Whether a state could change a result by being 0 rather than tiny: it reaches
// a divisor, a logarithm, a negative power or a comparison with zero other than
// through the simulator's own variables.
bool MindsZero(const Graph& graph, const Block& block, DataSet states,
               Poles poles = Poles::kCount);

bool LoadsAny(const ExprPool& exprs, ExprId root,
              absl::FunctionRef<bool(DataId)> matches);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_FLOW_H_
