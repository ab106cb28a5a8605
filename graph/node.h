// The nodes of a graph. They nest in three levels (adr/0001):
//
//   control flow    State, InterstateEdge, Loop, While, Branch
//   in a state      Map, Tasklet
//   in a map        Tasklet, Map, Loop, While, Branch
//
// A block runs its nodes in the order listed. Within a state, any order that
// respects the dataflow edges (analysis/dataflow.h) gives the same result.
#ifndef MECHFUSE_GRAPH_NODE_H_
#define MECHFUSE_GRAPH_NODE_H_

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/graph/expr.h"

namespace mechfuse {

struct Node;
using Block = std::vector<Node>;

// One element of a container. An index that holds a load makes it a gather or
// a scatter. A scalar has no indices.
struct Memlet {
  DataId data;
  ExprList indices;

  bool operator==(const Memlet&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Memlet& memlet) {
    return H::combine(std::move(hash), memlet.data, memlet.indices);
  }
};

struct Store {
  Memlet target;
  ExprId value;
  // Whether the value is combined with the element, by `reduction`. This is the
  // only way in which iterations of a map may share a target.
  bool accumulates = false;
  SourceLocation location;
  Op reduction = Op::kAdd;  // One for which IsReduction holds.
};

// "=", "+=", "*=", "min=" or "max=".
absl::string_view AssignmentSign(bool accumulates, Op reduction);

// Evaluates all values and indices first, and then stores in order. So no load
// of a tasklet sees a store of the same tasklet.
struct Tasklet {
  std::vector<Store> stores;
};

// What runs the points of a map's range. It changes speed, and no result but
// the rounding of a shared sum or product.
enum class RangeSchedule : uint8_t {
  kByPosition,  // The back end chooses, as docs/graph-format.md says.
  kSequential,  // A loop in one thread.
  kThreads,     // A CPU's threads. For the first range of a state's map.
  kLanes,       // The lanes of a vector or of a warp. For an innermost range.
  kGrid,        // A GPU's threads. For ranges of a state's map.
};

// "", "sequential", "threads", "lanes" or "grid".
absl::string_view Name(RangeSchedule schedule);

// `iterator` takes begin, begin + 1, ..., end - 1; nothing if end <= begin.
// The bounds are evaluated once, on entry.
struct Range {
  SymbolId iterator;
  ExprId begin;
  ExprId end;
  RangeSchedule schedule = RangeSchedule::kByPosition;

  bool operator==(const Range&) const = default;
};

// Runs `body` at each point of a box, in no promised order. The last range
// varies fastest in generated code.
struct Map {
  std::vector<Range> ranges;
  std::vector<DataId> locals;  // Private to an iteration; zero at its start.
  Block body;
  std::vector<std::string> labels;  // What it computes, for people.
};

// Runs `body` over a range, in order.
struct Loop {
  Range range;
  Block body;
};

struct While {
  ExprId condition;
  Block body;
};

// How often a condition is expected to hold. It changes speed, never results.
enum class Likelihood { kUnknown, kLikely, kUnlikely };

struct Branch {
  ExprId condition;
  Block then_body;
  Block else_body;
  Likelihood likelihood = Likelihood::kUnknown;
  // If set, this is an opaque call: a host may run its own routine of this name
  // in place of `then_body`. So passes keep the node, and every container that
  // its body loads or stores. The condition is `true`, and there is no else.
  std::string callee;
};

// One dataflow graph. It finishes before the next block starts.
struct State {
  std::string name;
  Block body;
};

// Sets a variable between two blocks of control flow. Blocks with no such node
// between them just follow each other, and a conditional transition is a Branch
// or a While.
struct InterstateEdge {
  SymbolId variable;
  ExprId value;
};

struct Node {
  std::variant<Tasklet, Map, Loop, While, Branch, State, InterstateEdge> kind;
  SourceLocation location;

  // Null if the node is of another kind.
  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&kind);
  }
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&kind);
  }
};

// For std::visit with one lambda per kind of node.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

// A tasklet of one store.
Node StoreNode(Store store);

// Wraps consecutive maps and tasklets that stand outside any state in a new
// one.
void AddImplicitStates(Block& block);

// The blocks directly inside `node`.
absl::InlinedVector<Block*, 2> Bodies(Node& node);
absl::InlinedVector<const Block*, 2> Bodies(const Node& node);

// The ranges that `node` itself opens: a map's or a loop's.
absl::Span<const Range> RangesOf(const Node& node);

// Whether there is a map among `nodes`, at any depth.
bool HoldsMap(absl::Span<const Node> nodes);
// Whether a range in `nodes`, at any depth, states its schedule.
bool HoldsSchedule(absl::Span<const Node> nodes);

// The expressions that `node` itself evaluates, without those of its bodies.
std::vector<ExprId*> MutableRoots(Node& node);
std::vector<ExprId> Roots(const Node& node);
std::vector<ExprId> Roots(const Tasklet& tasklet);

// Visits every node at any depth, each before its bodies.
void ForEachNode(Block& block, absl::FunctionRef<void(Node&)> visit);
void ForEachNode(absl::Span<const Node> nodes,
                 absl::FunctionRef<void(const Node&)> visit);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_NODE_H_
