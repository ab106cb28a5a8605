// Removes a transient together with the map that fills it or copies it out, for
// copy removal, double buffering and recomputation.
#ifndef MECHFUSE_TRANSFORMS_COMMON_BUFFER_REMOVAL_H_
#define MECHFUSE_TRANSFORMS_COMMON_BUFFER_REMOVAL_H_

#include <optional>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

// A store of a map that is one tasklet, to distinct elements at its iterators
// plus any offsets: map i, j { to[i + 1, j] = value }.
struct Definition {
  const Node* node;
  Memlet to;
  ExprId value;
  // If the map does nothing but copy, and gathers nothing.
  std::optional<Memlet> source;
};

// The stores of a larger tasklet share too much to be looked at one by one.
inline constexpr size_t kMostDefinitions = 8;

std::vector<Definition> DefinitionsIn(const Graph& graph, const Node& node);

// Whether the definition is proved to write every element.
bool FillsItsArray(const Graph& graph, const Definition& definition);

// Where the transients of one state are in use. Searches the graph on first
// need.
class Lives {
 public:
  Lives(const Graph& graph, const Block& block)
      : graph_(graph), block_(block) {}

  // The nodes from its first user to its last; none if other states use it.
  absl::Span<const Node> Of(DataId transient);

 private:
  const Graph& graph_;
  const Block& block_;
  std::optional<Users> users_;
};

struct BufferPlan {
  Proposal proposal;
  Memlet removed;  // An element of the transient, by the map's iterators.
  // A formula in place of its loads, or an element in place of every access.
  std::variant<ExprId, Memlet> replacement;
};

// Plans to read the defining value in place of the transient, if `definition`
// writes all that is read. The caller describes the proposal, and gives its
// cost after.
Decision<BufferPlan> PlanForwarding(Graph& graph, Lives& lives,
                                    const Definition& definition);

// Plans to write the destination of `copy` in place of its source, a transient
// with this `life`. If the destination `may_be_read` meanwhile, the caller must
// keep its old values apart from the new.
Decision<BufferPlan> PlanWritingDestination(const Graph& graph,
                                            absl::Span<const Node> life,
                                            const Definition& copy,
                                            bool may_be_read);

// Makes the plan's replacement in `block`. `ranges` are the definition's.
void ReplaceBuffer(Graph& graph, const BufferPlan& plan,
                   absl::Span<const Range> ranges, Block& block);

// Gives the plans for one definition, of which the first accepted is applied.
using BufferPlanner = absl::FunctionRef<std::vector<Decision<BufferPlan>>(
    Graph&, Lives&, const Definition&)>;

// Offers `planner` each definition of each state, anew after every removal.
void RemoveBuffers(Graph& graph, PassContext& context, BufferPlanner planner);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_COMMON_BUFFER_REMOVAL_H_
