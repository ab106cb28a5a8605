// Register promotion keeps data out of arrays, in three steps.
//
// 1. A transient that carries nothing from one iteration or map to another
//    becomes a local of each map that uses it.
//
//      map i { t[i] = f(a[i]); b[i] = g(t[i]) }
//        =>  map i { local t; t = f(a[i]); b[i] = g(t) }
//
// 2. An element that a loop in a map keeps updating is loaded before the loop
//    and stored after it.
//
//      for k { m[i] = f(m[i]) }  =>  s = m[i]; for k { s = f(s) }; m[i] = s
//
// 3. Straight-line code becomes one tasklet, in which no stored value is loaded
//    again. A cheap branch joins it as selects.
//
//      s = f(a[i]); if s < 0 { s = 0 }; b[i] = s
//        =>  let x = f(a[i]); b[i] = select(x < 0, 0, x)
//
// Exact, save that fast mode joins scatter-adds through the same index.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/common/privatization.h"
#include "mechfuse/transforms/common/tasklet_builder.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// Step 2: elements stay in locals throughout a loop.

// Whether each access of the loop to this container is to the same element in
// every trip, is in bounds even if the loop makes no trip, and overlaps no
// access that is written differently.
bool HasFixedElements(const Graph& graph, const Footprint::Entry& entry,
                      const Scope& scope, const DataSet& changing) {
  for (const Access& access : entry.accesses) {
    for (const ExprId index : access.memlet.indices) {
      if (Mentions(graph, index, access.scope) ||
          graph.exprs().Contains(index, [&](const Expr& part) {
            return part.op == Op::kLoad &&
                   (changing.contains(part.data()) ||
                    !IsProvablyInBounds(graph, MemletOf(part), scope));
          })) {
        return false;
      }
    }
    if (!IsProvablyInBounds(graph, access.memlet, scope)) return false;
    for (const Access& other : entry.accesses) {
      if (other.memlet != access.memlet &&
          IsSameElement(graph, other.memlet, access.memlet) != Answer::kNo) {
        return false;
      }
    }
  }
  return true;
}

std::vector<Memlet> ElementsToKeep(const Graph& graph, const Node& loop,
                                   const Scope& scope,
                                   const DataSet& contended) {
  DataSet changing = WrittenData({&loop, 1});
  for (const DataId id : LocalsIn({&loop, 1})) changing.insert(id);
  const DataSet pinned = DataOfCalls(graph, {&loop, 1});
  std::vector<Memlet> elements;
  absl::flat_hash_set<Memlet> seen;
  const Footprint footprint(graph, {&loop, 1});
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (!entry.written || contended.contains(entry.data) ||
        pinned.contains(entry.data) ||
        graph.data(entry.data).storage == Storage::kLocal ||
        !HasFixedElements(graph, entry, scope, changing)) {
      continue;
    }
    for (const Access& access : entry.accesses) {
      if (access.writes() && seen.insert(access.memlet).second) {
        elements.push_back(access.memlet);
      }
    }
  }
  return elements;
}

// Appends the loads, the loop and the stores to `out`.
void KeepInLocals(Graph& graph, Node loop, const std::vector<Memlet>& elements,
                  Map& owner, Block& out) {
  Tasklet loads;
  Tasklet stores;
  ScalarsByElement locals;
  for (const Memlet& element : elements) {
    const Data data = graph.data(element.data);
    const DataId local =
        AddScalar(graph, data.name + ".now", data.type, &owner);
    locals[element] = local;
    loads.stores.push_back({{local}, graph.Load(element)});
    stores.stores.push_back({element, graph.Load(local)});
  }
  UseScalars(graph, {&loop, 1}, locals);
  out.push_back({std::move(loads)});
  out.push_back(std::move(loop));
  out.push_back({std::move(stores)});
}

void ForwardAcrossLoops(Graph& graph, PassContext& context) {
  const auto is_loop = [](const Node& node) {
    return node.As<Loop>() || node.As<While>();
  };
  std::optional<DataSet> contended;  // In any map; found on first need.
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (std::none_of(block.begin(), block.end(), is_loop)) return;
    if (!contended) {
      contended.emplace();
      ForEachNode(std::as_const(graph).body(), [&](const Node& node) {
        if (!node.As<Map>()) return;
        for (const DataId id : ContendedData(graph, *node.As<Map>())) {
          contended->insert(id);
        }
      });
    }
    Block result;
    for (Node& node : block) {
      std::vector<Memlet> elements;
      if (is_loop(node)) {
        elements = ElementsToKeep(graph, node, place.scope, *contended);
      }
      if (elements.empty() ||
          !context.Accepts(Proposal{
              absl::StrCat("keep ", elements.size(), " elements in registers ",
                           "throughout ", Describe(graph, node)),
              {node.location},
              {.bytes =
                   static_cast<double>(elements.size() * sizeof(double))}})) {
        result.push_back(std::move(node));
        continue;
      }
      KeepInLocals(graph, std::move(node), elements, *place.map, result);
    }
    block = std::move(result);
  });
}

// Step 3: straight-line code becomes one tasklet.

// An arm with more work than this is worth skipping.
constexpr double kMaxSpeculatedOperations = 200;

bool HaveSameStores(const Tasklet& a, const Tasklet& b) {
  return std::equal(a.stores.begin(), a.stores.end(), b.stores.begin(),
                    b.stores.end(), [](const Store& x, const Store& y) {
                      return x.target == y.target && x.value == y.value &&
                             x.accumulates == y.accumulates;
                    });
}

// A vector whose lanes disagree runs both arms anyway, so selects save the
// branch. Each arm of `branch` is one tasklet, or empty.
Proposal ProposeSelects(const Graph& graph, const Node& branch) {
  Proposal proposal{
      absl::StrCat("turn ", Describe(graph, branch), " into selects"),
      {branch.location}};
  for (const Block* arm : Bodies(branch)) {
    if (arm->empty()) continue;
    const double work = OperationsOf(graph, Roots(arm->front()));
    proposal.after.operations += work;
    if (work <= kMaxSpeculatedOperations) continue;
    proposal.objection = {
        Reason::kTooLarge,
        absl::StrCat("an arm of ", work,
                     " operations could no longer be skipped")};
  }
  proposal.before.operations = proposal.after.operations + kOperationsOfBranch;
  return proposal;
}

class Forwarder {
 public:
  Forwarder(Graph& graph, PassContext& context)
      : graph_(graph), context_(context) {}

  int rewritten() const { return rewritten_; }

  void Run(Block& block, const Scope& scope, const DataSet& contended,
           DataSet zero = {}) {
    TaskletBuilder builder(graph_, {contended, zero, context_.fast()});
    Block result;
    Block pending;  // What `builder` holds, as it was.
    const auto emit = [&](Node node) {
      for (const DataId id : WrittenData({&node, 1})) zero.erase(id);
      result.push_back(std::move(node));
    };
    const auto flush = [&] {
      if (pending.empty()) return;
      Tasklet joined = builder.Take();
      if (pending.size() > 1 ||
          !HaveSameStores(joined, *pending[0].As<Tasklet>())) {
        rewritten_ += static_cast<int>(pending.size());
      }
      emit({std::move(joined), pending[0].location});
      pending.clear();
    };
    for (Node& node : block) {
      RunInside(node, scope, contended);
      const auto* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr) {
        flush();
        emit(std::move(node));
        continue;
      }
      if (!builder.Append(*tasklet)) {
        flush();
        builder.Append(*tasklet);
      }
      pending.push_back(std::move(node));
    }
    flush();
    block = std::move(result);
  }

 private:
  void RunInside(Node& node, const Scope& outer, const DataSet& contended) {
    if (node.As<Tasklet>() || IsCall(node)) return;
    const Scope scope = Inside(outer, node);
    if (auto* map = node.As<Map>()) {
      DataSet all = ContendedData(graph_, *map);
      all.insert(contended.begin(), contended.end());
      Run(map->body, scope, all, {map->locals.begin(), map->locals.end()});
      return;
    }
    for (Block* body : Bodies(node)) Run(*body, scope, contended);
    const auto* branch = node.As<Branch>();
    if (branch == nullptr || IsRare(node)) return;
    std::optional<Tasklet> selects = AsSelects(*branch, scope, contended);
    if (selects && context_.Accepts(ProposeSelects(graph_, node))) {
      node.kind = *std::move(selects);
    }
  }

  // Whether `arm` may run when its condition says not to.
  bool MaySpeculate(const Block& arm, const Scope& scope,
                    const DataSet& contended) const {
    if (arm.empty()) return true;
    if (arm.size() > 1 || !arm[0].As<Tasklet>()) return false;
    const std::vector<Access> accesses = CollectAccesses(graph_, arm);
    return std::all_of(accesses.begin(), accesses.end(), [&](const Access& x) {
      return IsProvablyInBounds(graph_, x.memlet, scope) &&
             !(x.writes() && contended.contains(x.memlet.data));
    });
  }

  std::optional<Tasklet> AsSelects(const Branch& branch, const Scope& scope,
                                   const DataSet& contended) const {
    if (!MaySpeculate(branch.then_body, scope, contended) ||
        !MaySpeculate(branch.else_body, scope, contended)) {
      return std::nullopt;
    }
    const DataSet none;
    TaskletBuilder taken(graph_, {contended, none, context_.fast()});
    TaskletBuilder skipped(graph_, {contended, none, context_.fast()});
    Tasklet selects;
    for (const auto& [arm, builder] :
         {std::pair(&branch.then_body, &taken),
          std::pair(&branch.else_body, &skipped)}) {
      if (arm->empty()) continue;
      const Tasklet& tasklet = *arm->front().As<Tasklet>();
      builder->Append(tasklet);
      selects.stores.insert(selects.stores.end(), tasklet.stores.begin(),
                            tasklet.stores.end());
    }
    for (Store& store : selects.stores) {
      const std::optional<ExprId> yes = taken.ValueOf(store.target);
      const std::optional<ExprId> no = skipped.ValueOf(store.target);
      if (!yes || !no) return std::nullopt;
      store.value =
          graph_.exprs().Make(Op::kSelect, {branch.condition, *yes, *no});
      store.accumulates = false;
    }
    return selects;
  }

  Graph& graph_;
  PassContext& context_;
  int rewritten_ = 0;
};

void ForwardStores(Graph& graph, PassContext& context) {
  Forwarder forwarder(graph, context);
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (place.map == nullptr) forwarder.Run(block, place.scope, {});
  });
  if (forwarder.rewritten() == 0) return;
  context.Note(absl::StrCat("forward stores through ", forwarder.rewritten(),
                            " tasklets"));
}

void PromoteToRegisters(Graph& graph, PassContext& context) {
  PrivatizeTransients(graph, context, Room::kRegisters);
  ForwardAcrossLoops(graph, context);
  ForwardStores(graph, context);
}

// Privatising and forwarding across loops analyse each level of nesting.
// Forwarding stores compares each access with the stores before it, and may put
// a whole tasklet's terms into an index. It adds a select for each branch
// around a store, and a sum for each addition that a load sees.
Work WorkOfRegisterPromotion(const Census& c, const PassSettings&) {
  Census after = WithScalars(Rewritten(c, 2), 3 * c.stores * (1 + c.loops));
  after.terms += c.stores * c.depth + c.conflicts;
  after.pooled += c.depth * after.terms;
  after.nodes += 2 * c.loops;
  after.index_terms = c.has_computed_index ? after.terms : c.index_terms + 2;
  const Work across_loops =
      WorkOfRaceTest(c) + WorkOfFootprint(c) + WorkOfAccesses(c) +
      Proofs(c.indices * (2 + c.index_terms) + c.accesses + c.conflicts, c);
  const Work forward = WorkOfRaceTest(c) + WorkOfAccesses(after) +
                       Walks(4, after) +
                       Proofs(c.accesses + 6 * c.store_pairs, after);
  return WorkOfPass(2 * WorkOfAccesses(c) + WorkOfGraph(after) +
                        WorkOfPrivatization(c) +
                        Each(std::min(c.loops, c.depth), across_loops) +
                        Each(c.depth, forward),
                    c.names + c.nodes + 1, after);
}

}  // namespace

Pass RegisterPromotion() {
  return MakePass("register-promotion", PassKind::kIntrastate,
                  "keeps data in registers instead of arrays",
                  PromoteToRegisters, WorkOfRegisterPromotion);
}

}  // namespace mechfuse
