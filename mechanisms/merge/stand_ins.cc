#include "mechfuse/mechanisms/merge/stand_ins.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/merge/values.h"
#include "mechfuse/transforms/intrastate/privatization.h"
#include "mechfuse/transforms/intrastate/store_forwarding.h"

namespace mechfuse::merge {
namespace {

// The value of a term where each container holds a number of its own. The
// tangents make it a fingerprint, which only the order of operands leaves
// alone.
Value Fingerprint(const ExprPool& exprs, ExprId term) {
  const auto input = [](const Expr& load) {
    return Convert(Value::Real(std::sqrt(Index(load.data()) + 0.5)), load.type);
  };
  return ValuesOf(exprs, {term}, input).at(term);
}

// Whether `branch` does what one call does, but for stores that were dead.
bool IsOneCall(const Draft& draft, const Table& table, const Graph& graph,
               const Branch& branch) {
  const ExprPool& exprs = graph.exprs();
  const Expr& test = exprs[branch.condition];
  if (test.op != Op::kNe || !branch.else_body.empty()) return false;
  const bool zero_leads = exprs[test.operands[0]].op == Op::kConstant;
  if (exprs[test.operands[zero_leads ? 1 : 0]].op != Op::kLoad ||
      exprs.AsConstant(test.operands[zero_leads ? 0 : 1]) != Value::Real(0)) {
    return false;
  }
  int calls = 0;
  absl::flat_hash_set<DataId> written;
  for (const Node& node : branch.then_body) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return false;
    for (const Store& store : tasklet->stores) {
      if (store.accumulates && store.target.data == table.counter.data &&
          exprs.AsConstant(store.value) == Value::Real(1)) {
        ++calls;
        continue;
      }
      const auto original = std::find_if(
          table.stand_in.begin(), table.stand_in.end(),
          [&](const Store& x) { return x.target.data == store.target.data; });
      if (store.accumulates || original == table.stand_in.end() ||
          ReadsAny(graph, store.value, written) ||
          Fingerprint(exprs, store.value) !=
              Fingerprint(draft.graph.exprs(), original->value)) {
        return false;
      }
    }
    for (const Store& store : tasklet->stores) {
      written.insert(store.target.data);
    }
  }
  return calls == 1;
}

// A table whose stand-in a call cannot replace, or of which a piece has got
// out. Null if there is none.
const Table* FindDamage(const Draft& draft, const Graph& graph,
                        const Block& block) {
  for (const Node& node : block) {
    if (const Table* table = CalledTable(graph, node, draft.tables)) {
      if (!IsOneCall(draft, *table, graph, *node.As<Branch>())) return table;
      continue;
    }
    for (const Table& table : draft.tables) {
      for (const ExprId root : Roots(node)) {
        if (ReadsAny(graph, root, {table.marker.data, table.counter.data})) {
          return &table;
        }
      }
    }
    for (const Block* body : Bodies(node)) {
      if (const Table* table = FindDamage(draft, graph, *body)) return table;
    }
  }
  return nullptr;
}

// A table with an output that the caller needs, but has as a LOCAL of its own.
const Table* FindLostOutput(const Draft& draft, const Graph& graph) {
  const Table* found = nullptr;
  ForEachNode(graph.body(), [&](const Node& node) {
    const Table* table = CalledTable(graph, node, draft.tables);
    if (table == nullptr) return;
    for (const DataId data : WrittenData({&node, 1})) {
      if (graph.data(data).storage != Storage::kArgument) found = table;
    }
  });
  return found;
}

void TakeBackOnDamage(const Draft& draft, Pass& pass) {
  pass.run = [&draft, run = std::move(pass.run)](
                 Graph& graph, PassContext& context) -> absl::StatusOr<bool> {
    Graph trial = graph;
    MF_ASSIGN_OR_RETURN(const bool changed, run(trial, context));
    if (!changed || FindDamage(draft, trial, trial.body()) != nullptr) {
      return false;
    }
    graph = std::move(trial);
    return true;
  };
}

void Protect(const Draft& draft, Stage& stage) {
  // A stand-in in a loop undoes all of that pass, though these parts are safe.
  if (std::any_of(
          stage.passes.begin(), stage.passes.end(),
          [](const Pass& pass) { return pass.name == "register-promotion"; })) {
    stage.passes.insert(
        stage.passes.begin(),
        {{"privatization", PassKind::kIntrastate, "", PrivatizeTransients},
         {"store-forwarding", PassKind::kIntrastate, "", ForwardStores}});
  }
  for (Pass& pass : stage.passes) TakeBackOnDamage(draft, pass);
}

}  // namespace

const Table* CalledTable(const Graph& graph, const Node& node,
                         absl::Span<const Table> tables) {
  const auto* branch = node.As<Branch>();
  if (branch == nullptr) return nullptr;
  for (const Table& table : tables) {
    if (ReadsAny(graph, branch->condition, {table.marker.data})) return &table;
  }
  return nullptr;
}

absl::StatusOr<Graph> OptimizeAroundStandIns(const Draft& draft, Graph graph,
                                             Pipeline pipeline) {
  if (!draft.tables.empty()) {
    for (Round& round : pipeline.rounds) {
      for (Stage& stage : round) Protect(draft, stage);
    }
  }
  RunnerOptions options;
  options.settings.math = draft.options.math;
  MF_ASSIGN_OR_RETURN(Optimized best,
                      RunPipeline(std::move(graph), pipeline, options));
  const Table* table = FindDamage(draft, best.graph, best.graph.body());
  if (table == nullptr) table = FindLostOutput(draft, best.graph);
  if (table == nullptr) return std::move(best.graph);
  return absl::InvalidArgumentError(ToString(Diagnostic{
      Severity::kError, table->location,
      "cannot merge: this block has a TABLE, and exchanges with its caller a "
      "variable that the merged file would not pass on",
      "list what it sets after TABLE, or delete the TABLE statement"}));
}

}  // namespace mechfuse::merge
