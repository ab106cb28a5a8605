#include "mechfuse/mechanisms/merge/routine.h"

#include <numbers>
#include <optional>
#include <utility>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/term.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/merge/caching.h"
#include "mechfuse/mechanisms/merge/dialect.h"
#include "mechfuse/mechanisms/merge/scalar_code.h"
#include "mechfuse/mechanisms/merge/table_calls.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

using lowering::Extend;

// An instance that fails a guard computes both forms, so the guarded one must
// cost less than this share of the plain one.
constexpr double kGuardedShare = 0.875;

// `code` as the one map of a graph.
Graph Enclose(const Draft& draft, Block code) {
  Graph graph = draft.graph;
  const std::set<DataId> mentioned = Mentioned(graph, code);
  for (const auto& [flag, file] : draft.failure_flags) {
    if (!mentioned.contains(flag)) continue;
    code.insert(code.begin(),
                StoreNode({{flag, {graph.exprs().Symbol(draft.cells.iterator)}},
                           graph.exprs().Real(0)}));
  }
  Map map{.ranges = {draft.cells}, .body = std::move(code)};
  for (const Storage storage : {Storage::kTransient, Storage::kLocal}) {
    for (const DataId data : graph.DataIds(storage)) {
      if (!mentioned.contains(data)) {
        graph.RemoveData(data);
      } else if (storage == Storage::kLocal) {
        map.locals.push_back(data);
      } else {
        graph.data(data).default_value.reset();
      }
    }
  }
  graph.body().push_back({std::move(map)});
  AddImplicitStates(graph.body());
  return graph;
}

// Replaces states and maps by their bodies, and empties the calls.
Block Flatten(Block block) {
  Block flat;
  for (Node& node : block) {
    for (Block* body : Bodies(node)) {
      *body = IsCall(node) ? Block() : Flatten(std::move(*body));
    }
    if (node.As<State>() != nullptr || node.As<Map>() != nullptr) {
      Extend(flat, std::move(*Bodies(node).front()));
    } else {
      flat.push_back(std::move(node));
    }
  }
  return flat;
}

// x log 2, with the factor in the constants of x where it has any.
Term TimesLog2(ExprPool& exprs, ExprId id) {
  const Expr x = exprs[id];
  const Term term(exprs, id);
  const auto operand = [&](int k) { return Term(exprs, x.operands[k]); };
  const auto is_constant = [&](size_t k) {
    return k < x.operands.size() && exprs[x.operands[k]].op == Op::kConstant;
  };
  if (x.op == Op::kConstant) {
    return term.Like(x.constant().real() / std::numbers::log2e);
  }
  if (x.op == Op::kMul && is_constant(0)) {
    return TimesLog2(exprs, x.operands[0]) * operand(1);
  }
  if (x.op == Op::kMul && is_constant(1)) {
    return operand(0) * TimesLog2(exprs, x.operands[1]);
  }
  if (x.op == Op::kMulAdd && is_constant(1) && is_constant(2)) {
    return Call(Op::kMulAdd, operand(0), TimesLog2(exprs, x.operands[1]),
                TimesLog2(exprs, x.operands[2]));
  }
  return std::numbers::ln2 * term;
}

// NMODL has no exp2.
void UseBaseE(Graph& graph) {
  ExprPool& exprs = graph.exprs();
  RewriteExprs(graph, absl::MakeSpan(graph.body()), [&](ExprId, ExprId id) {
    if (exprs[id].op != Op::kExp2) return id;
    return Call(Op::kExp, TimesLog2(exprs, exprs[id].operands[0])).id();
  });
}

struct Parts {
  Graph graph;
  Block uniform;  // What has been hoisted out of the map.
  Block code;
};

absl::StatusOr<Parts> Optimize(const Draft& draft, const Block& source,
                               bool guard, bool hoist) {
  OptimizeOptions options;
  options.settings.math = draft.options.math;
  // The C++ compiler may contract; NMODL cannot ask for it.
  options.disable = {Contraction().name};
  if (!guard) options.disable.push_back(GuardedAlgebra().name);
  if (!hoist) options.disable.push_back(UniformHoisting().name);
  MF_ASSIGN_OR_RETURN(Optimized best,
                      AutoOptimize(Enclose(draft, source), options));
  MF_RETURN_IF_ERROR(CheckLookUps(draft, source, best.graph));
  UseBaseE(best.graph);
  Parts parts{std::move(best.graph)};
  Block body = std::exchange(parts.graph.body(), {});
  if (auto* state = body.empty() ? nullptr : body.front().As<State>()) {
    while (hoist && !state->body.empty() && state->body[0].As<Tasklet>()) {
      parts.uniform.push_back(std::move(state->body.front()));
      state->body.erase(state->body.begin());
    }
  }
  parts.code = Flatten(std::move(body));
  return parts;
}

absl::StatusOr<Parts> BestParts(const Draft& draft, const Block& source,
                                Role role) {
  // A guard prints each formula twice, which only speed can justify.
  if (role == Role::kOther || draft.for_arbor()) {
    return Optimize(draft, source, /*guard=*/role != Role::kOther,
                    /*hoist=*/false);
  }
  std::optional<Parts> best;
  for (const bool guard : {false, true}) {
    MF_ASSIGN_OR_RETURN(Parts parts,
                        Optimize(draft, source, guard, /*hoist=*/true));
    if (!parts.uniform.empty() && !IsWorthCaching(parts.graph, parts.uniform)) {
      MF_ASSIGN_OR_RETURN(parts,
                          Optimize(draft, source, guard, /*hoist=*/false));
    }
    if (!best || ScalarCost(parts.graph, parts.code) <
                     kGuardedShare * ScalarCost(best->graph, best->code)) {
      best = std::move(parts);
    }
  }
  return *std::move(best);
}

// dt, and the hoisted terms that are made of it.
absl::flat_hash_set<DataId> TimeSteps(const Graph& graph,
                                      const Block& uniform) {
  absl::flat_hash_set<DataId> steps;
  if (const auto dt = graph.FindData("dt")) steps.insert(*dt);
  for (const Node& node : uniform) {
    for (const Store& store : node.As<Tasklet>()->stores) {
      if (ReadsAny(graph, store.value, steps)) steps.insert(store.target.data);
    }
  }
  return steps;
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const Draft& draft, const Block& source,
                                    Role role) {
  MF_ASSIGN_OR_RETURN(Parts parts, BestParts(draft, source, role));
  const absl::flat_hash_set<DataId> steps =
      TimeSteps(parts.graph, parts.uniform);
  const bool is_states = role == Role::kStates;
  Routine routine{std::move(parts.graph)};
  if (!parts.uniform.empty()) {
    AppendCached(
        routine, std::move(parts.uniform),
        is_states ? std::optional(draft.cache_is_checked) : std::nullopt);
  }
  Extend(routine.code, std::move(parts.code));
  if (!draft.for_arbor()) {
    DropExpClamps(routine);
    if (is_states && draft.options.math == MathMode::kFast) {
      ExpandShortSteps(routine.graph, routine.code, steps);
    }
  }
  MF_RETURN_IF_ERROR(TranslateToDialect(draft, source, routine));
  return routine;
}

}  // namespace mechfuse::merge
