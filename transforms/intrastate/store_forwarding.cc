#include "mechfuse/transforms/intrastate/store_forwarding.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/transforms/intrastate/tasklet_builder.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// A branch with more work than this stays one, so that it can be skipped.
constexpr double kMaxSpeculatedOperations = 200;

using DataSet = absl::flat_hash_set<DataId>;

bool HaveSameStores(const Tasklet& a, const Tasklet& b) {
  return std::equal(a.stores.begin(), a.stores.end(), b.stores.begin(),
                    b.stores.end(), [](const Store& x, const Store& y) {
                      return x.target == y.target && x.value == y.value &&
                             x.accumulates == y.accumulates;
                    });
}

class Forwarder {
 public:
  Forwarder(Graph& graph, bool fast) : graph_(graph), fast_(fast) {}

  int rewritten() const { return rewritten_; }
  int converted() const { return converted_; }

  void Run(Block& block, const Scope& scope, const DataSet& contended,
           DataSet zero = {}) {
    TaskletBuilder builder(graph_, {contended, zero, fast_});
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
    if (node.As<Tasklet>()) return;
    Scope scope = outer;
    for (const Range& range : RangesOf(node)) scope.push_back(range);
    if (auto* map = node.As<Map>()) {
      DataSet all = ContendedData(graph_, *map);
      all.insert(contended.begin(), contended.end());
      Run(map->body, scope, all, {map->locals.begin(), map->locals.end()});
      return;
    }
    for (Block* body : Bodies(node)) Run(*body, scope, contended);
    const auto* branch = node.As<Branch>();
    if (branch != nullptr && !IsRare(node)) {
      if (std::optional<Tasklet> selects =
              AsSelects(*branch, scope, contended)) {
        node.kind = *std::move(selects);
        ++converted_;
      }
    }
  }

  // Whether `arm` may run when its condition says not to.
  bool MaySpeculate(const Block& arm, const Scope& scope,
                    const DataSet& contended) const {
    if (arm.empty()) return true;
    if (arm.size() > 1 || !arm[0].As<Tasklet>() ||
        OperationsOf(graph_, Roots(arm[0])) > kMaxSpeculatedOperations) {
      return false;
    }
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
    TaskletBuilder taken(graph_, {contended, none, fast_});
    TaskletBuilder skipped(graph_, {contended, none, fast_});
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
  const bool fast_;
  int rewritten_ = 0;
  int converted_ = 0;
};

}  // namespace

bool ForwardStores(Graph& graph, PassContext& context) {
  Forwarder forwarder(graph, context.fast());
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (place.map == nullptr) forwarder.Run(block, place.scope, {});
  });
  if (forwarder.rewritten() + forwarder.converted() == 0) return false;
  context.Note(absl::StrCat("forward stores through ", forwarder.rewritten(),
                            " tasklets, and turn ", forwarder.converted(),
                            " branches into selects"));
  return true;
}

}  // namespace mechfuse
