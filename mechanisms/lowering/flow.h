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

// Runs an analysis to its fixed point, ignoring the order of the code. Calls
// `visit` with every store and the conditions around it. If `visit` returns
// true, it has learnt something new about the target, and the stores that
// depend on that container are visited again.
void VisitStoresUntilStable(
    const ExprPool& exprs, const Block& block,
    absl::FunctionRef<bool(const Store&, absl::Span<const ExprId> conditions)>
        visit);

// Whether NeedsSubnormals counts a quotient k/x in which only x depends on a
// state. A caller may ignore it: with a `k` of ordinary size, it overflows for
// a subnormal x just as it does for 0.
enum class Poles { kCount, kIgnore };

// Whether flushing a subnormal value of `states` to 0 could change a result. It
// could if the value reaches a divisor, a logarithm, a negative power or a
// comparison with zero. Paths through shared variables such as `v` do not
// count.
bool NeedsSubnormals(const Graph& graph, const Block& block, DataSet states,
                     Poles poles = Poles::kCount);

bool LoadsAny(const ExprPool& exprs, ExprId root,
              absl::FunctionRef<bool(DataId)> matches);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_FLOW_H_
