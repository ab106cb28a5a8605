// Walks and edits that several transformations share.
#ifndef MECHFUSE_TRANSFORMS_REWRITE_H_
#define MECHFUSE_TRANSFORMS_REWRITE_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/analysis/id_sets.h"
#include "mechfuse/transforms/decision.h"

namespace mechfuse {

// Where a block of dataflow stands.
struct Place {
  Scope scope;         // The ranges around it, those of control flow included.
  Map* map = nullptr;  // The nearest map around it; null in a state's body.
  bool in_loop = false;  // Whether control flow may run its state twice.
};

// `scope`, and then the ranges that `node` opens.
Scope Inside(Scope scope, const Node& node);

// Visits the body of each state and, after that, each block nested in it. So
// `visit` may replace the nodes of the block that it is given. This walk and
// the next two pass over the bodies of opaque calls.
void ForEachDataflowBlock(Graph& graph,
                          absl::FunctionRef<void(Block&, const Place&)> visit);

// Likewise for the blocks of control flow, inner ones first.
void ForEachControlBlock(Graph& graph,
                         absl::FunctionRef<void(Block&, const Scope&)> visit);

// Visits the body of each state.
void ForEachState(Graph& graph, absl::FunctionRef<void(Block&)> visit);

// Whether the nodes of `block` do not all have the same ranges.
bool HasMixedRanges(const Block& block);

// Applies `rule` to every expression in `nodes`, at any depth. Returns the
// number of nodes that changed.
int RewriteExprs(Graph& graph, absl::Span<Node> nodes, ExprPool::Rule rule);

// Replaces symbols by expressions, all at once.
using Substitution = absl::flat_hash_map<SymbolId, ExprId>;
void Substitute(Graph& graph, absl::Span<Node> nodes,
                const Substitution& values);

// Replaces the memlet of every load and store for which `redirect` gives one.
void Redirect(Graph& graph, absl::Span<Node> nodes,
              absl::FunctionRef<std::optional<Memlet>(const Memlet&)> redirect);

// Puts a scalar in place of each element that `scalars` has one for.
using ScalarsByElement = absl::flat_hash_map<Memlet, DataId>;
void UseScalars(Graph& graph, absl::Span<Node> nodes,
                const ScalarsByElement& scalars);

// A new scalar for values of `type`: a local of `map`, or a transient if null.
DataId AddScalar(Graph& graph, absl::string_view name, DataType type, Map* map);

// A copy with locals of its own.
Node Clone(Graph& graph, const Node& node);

// Moves the body, locals and labels of `second` after those of `first`.
void AppendMap(Map& first, Map second);

// Puts `replacement` in place of two nodes that have none between them, and
// reorders the block as its edges require. Leaves `dataflow` stale.
void ReplacePair(Block& block, Dataflow& dataflow, size_t first, size_t second,
                 Block replacement);

// The scalar locals that `map` may read while they hold their first zero. If
// its body becomes that of a loop, each trip must reset them. Nothing if a
// local array relies on its zeros.
std::optional<std::vector<DataId>> LocalsToReset(const Graph& graph,
                                                 const Map& map);

// A tasklet that sets each of `scalars` to zero.
Node StoreZeros(Graph& graph, absl::Span<const DataId> scalars);

// Whether a map or loop in `nodes` binds an iterator of `ranges`.
bool BindsAny(absl::Span<const Node> nodes, absl::Span<const Range> ranges);

// Whether an index of `memlet` mentions the iterator of `range`.
bool MovesWith(const Graph& graph, const Memlet& memlet, const Range& range);

// The range of `iterator`, or null.
const Range* FindRange(absl::Span<const Range> ranges, SymbolId iterator);

// end - begin, if that is a constant.
std::optional<int64_t> Distance(const Graph& graph, ExprId begin, ExprId end);

// "map hh.current", "the map that writes 't'", "the tasklet that ...".
std::string Describe(const Graph& graph, const Node& node);

// Describes the nodes that one message names, which are given in the order in
// which they run. Those that would read alike get "(line 7)" or "(the later)".
std::vector<std::string> DescribeApart(const Graph& graph,
                                       absl::Span<const Node* const> nodes);

// Makes the refusals of one plan, each as "<start>: <why>".
struct Refuser {
  Refusal operator()(Reason reason, absl::string_view why) const;

  std::string start;
  std::vector<SourceLocation> locations;
};

// Removes the containers that no node loads or stores, and returns how many.
size_t RemoveUnusedData(Graph& graph, bool arguments_too = false);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_REWRITE_H_
