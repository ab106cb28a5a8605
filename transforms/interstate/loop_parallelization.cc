// Loop parallelization makes a map of a loop of states whose trips are
// independent. Loop enclosure makes one kernel of any other loop that holds no
// map, where a GPU would otherwise launch each of its tasklets in each trip.
//
//   for i { b[i] = a[i] }      =>  map i { b[i] = a[i] }
//   for i { a[i] = a[i - 1] }  =>  map once sequential { for i { ... } }
//
// Exact, save that fast mode may reorder a running sum.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/common/nests.h"
#include "mechfuse/transforms/common/parallel_loops.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

// The same nodes as a map may hold them.
Block WithoutStates(const Block& block) {
  Block nodes;
  for (Node node : block) {
    if (auto* state = node.As<State>()) {
      absl::c_move(state->body, std::back_inserter(nodes));
      continue;
    }
    for (Block* body : Bodies(node)) *body = WithoutStates(*body);
    nodes.push_back(std::move(node));
  }
  return nodes;
}

// A `while` stays with the host, which can stop it.
bool FitsInAMap(const Block& body) {
  bool fits = !IsPinned(body);
  ForEachNode(body, [&](const Node& node) {
    fits = fits && !node.As<InterstateEdge>() && !node.As<While>();
  });
  return fits;
}

class Parallelization {
 public:
  Parallelization(Graph& graph, PassContext& context)
      : graph_(graph), context_(context), parallelizer_(graph, context) {}

  // Outer loops first, as those have the most work for each thread.
  void Visit(Block& block) {
    for (Node& node : block) {
      if (node.As<State>() || IsCall(node) || MakeMap(node)) continue;
      for (Block* body : Bodies(node)) Visit(*body);
    }
  }

  void Enclose(Block& block) {
    for (Node& node : block) {
      if (node.As<State>() || IsCall(node) || MakeKernel(node)) continue;
      for (Block* body : Bodies(node)) Enclose(*body);
    }
  }

 private:
  std::string Subject(const Loop& loop) const {
    return absl::StrCat("the loop over '",
                        graph_.symbol(loop.range.iterator).name, "'");
  }

  // Several maps in one trip stay apart. Each may have far more points than the
  // loop has trips.
  bool MakeMap(Node& node) {
    const auto* loop = node.As<Loop>();
    if (loop == nullptr || !FitsInAMap(loop->body)) return false;
    const bool has_map = HoldsMap(loop->body);
    if (has_map && (loop->body.size() > 1 || !loop->body[0].As<State>() ||
                    loop->body[0].As<State>()->body.size() > 1)) {
      return false;
    }
    std::optional<Map> map =
        parallelizer_.AsMap(loop->range, WithoutStates(loop->body), !has_map);
    if (!map) return false;
    const Block nest = {{*map, node.location}};
    if (DescribeAnyRace(graph_, nest) ||
        !context_.Accepts(Proposal{"make a map of " + Subject(*loop),
                                   {node.location},
                                   {.launches = 1},
                                   {.launches = 1 / kTypicalSteps}})) {
      return false;
    }
    for (const DataId id : map->locals) {
      graph_.data(id).storage = Storage::kLocal;
    }
    node.kind = State{.body = nest};
    return true;
  }

  bool MakeKernel(Node& node) {
    const auto* loop = node.As<Loop>();
    if (loop == nullptr || HoldsMap(loop->body) || !FitsInAMap(loop->body) ||
        !context_.Accepts(Proposal{"run " + Subject(*loop) + " as one kernel",
                                   {node.location},
                                   {.launches = 1},
                                   {.launches = 1 / kTypicalSteps}})) {
      return false;
    }
    const Range once{graph_.AddSymbol("once", SymbolKind::kIterator),
                     graph_.exprs().Int(0), graph_.exprs().Int(1),
                     RangeSchedule::kSequential};
    Node kernel{Map{{once}, {}, WithoutStates({node})}, node.location};
    node.kind = State{.body = {std::move(kernel)}};
    return true;
  }

  Graph& graph_;
  PassContext& context_;
  LoopParallelizer parallelizer_;
};

void ParallelizeLoops(Graph& graph, PassContext& context) {
  Parallelization(graph, context).Visit(graph.body());
}

void EncloseLoops(Graph& graph, PassContext& context) {
  Parallelization(graph, context).Enclose(graph.body());
}

// Each level of a nest of loops is planned on a copy.
Work WorkOfParallelization(const Census& c, const PassSettings&) {
  if (c.loops == 0) return InPlace(Work{c.nodes}, 0, c);
  Census after = Rewritten(c, 1);
  after.nodes += c.loops;
  after.terms += c.stores;
  after.depth += 1;
  return WorkOfSensitivity(c) +
         WorkOfRebuilding(after, std::min(c.loops, c.depth));
}

Work WorkOfEnclosure(const Census& c, const PassSettings&) {
  if (c.loops == 0) return InPlace(Work{c.nodes}, 0, c);
  Census after = c;
  for (Amount* total : {&after.nodes, &after.names, &after.terms}) {
    *total += 2 * c.loops;
  }
  return WorkOfPass(Work{4 * c.depth * c.nodes} + WorkOfGraph(c), c.loops,
                    after);
}

}  // namespace

Pass LoopParallelization() {
  return MakePass("loop-parallelization", PassKind::kInterstate,
                  "makes maps of loops with independent trips",
                  ParallelizeLoops, WorkOfParallelization);
}

Pass LoopEnclosure() {
  return MakePass("loop-enclosure", PassKind::kInterstate,
                  "runs a sequential loop of tasklets as one kernel",
                  EncloseLoops, WorkOfEnclosure);
}

}  // namespace mechfuse
