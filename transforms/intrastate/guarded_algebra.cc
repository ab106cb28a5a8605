// Guarded algebra: a tasklet computes its results by quick formulas, with
// shared exponentials and one division each. It falls back to the plain
// formulas only if a guard finds the inputs too extreme for that
// (docs/math-modes.md).
//
//   m[i] = f(v[i])   =>   tasklet { m.next = quick(v[i]); risk = ... }
//                         if not risk < 1e200 unlikely { m.next = f(v[i]) }
//                         m[i] = m.next
//
// The guard comes second, so that it can look at divisors and results, and so
// that the ordinary path needs no masks. The steps of the rewrite are in
// transforms/algebra/. Does nothing in strict mode.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/steps.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/common/multiply_add.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// The rewritten formulas may have this many times the terms of the plain ones.
// No published formula comes near it, and the work bound rests on it.
constexpr size_t kMaxGrowth = 30;

struct GuardPlan {
  Proposal proposal;
  std::vector<ExprId> plain;
  std::vector<ExprId> quick;  // For each of those, and then the risk.
};

// The work that remains at each point once invariants are hoisted.
struct Tally {
  double operations = 0;
  int divisions = 0;
  int functions = 0;
};

struct Quick {
  std::vector<ExprId> values;  // The results, and then the risk.
  Tally tally;
  bool is_narrow = false;
};

bool Divides(Op op) { return op == Op::kDiv || op == Op::kExprelr; }

Tally TallyOf(const Formulas& formulas, absl::Span<const ExprId> roots) {
  Tally tally;
  ExprSet varying;
  for (const ExprId id : formulas.exprs().PostOrder(roots)) {
    const Expr& expr = formulas[id];
    // Contraction makes terms that the formulas have not classified.
    if (formulas.IsInvariant(id) ||
        (!IsLeaf(expr.op) && absl::c_none_of(expr.operands, [&](ExprId x) {
          return varying.contains(x);
        }))) {
      continue;
    }
    varying.insert(id);
    // A vector holds twice as many.
    const bool is_narrow =
        expr.type == DataType::kFloat32 && expr.op != Op::kCast;
    tally.operations += WeightOf(expr.op) / (is_narrow ? 2 : 1);
    if (expr.op == Op::kExprelr) tally.operations += WeightOf(Op::kDiv);
    if (Divides(expr.op)) ++tally.divisions;
    if (WeightOf(expr.op) >= WeightOf(Op::kExp2)) ++tally.functions;
  }
  return tally;
}

// All results wait for the guard. Those that the registers cannot hold go
// through memory, and crowd out the terms of the others.
double OperationsOfGuard(size_t results) {
  constexpr double kResultsInRegisters = 16;
  constexpr double kOperationsOfSpill = 10;
  const auto count = static_cast<double>(results);
  return kOperationsOfBranch + kOperationsOfWaiting * count +
         kOperationsOfSpill * std::max(count - kResultsInRegisters, 0.0);
}

std::vector<ExprId> Contracted(const Formulas& formulas,
                               std::vector<ExprId> roots) {
  std::vector<ExprId> exact = formulas.Order(roots);
  std::erase_if(exact, [&](ExprId id) { return !formulas.IsExact(id); });
  exact = formulas.exprs().PostOrder(exact);
  std::vector<ExprId*> places;
  for (ExprId& root : roots) places.push_back(&root);
  Contract(formulas.exprs(), places, ExprSet(exact.begin(), exact.end()),
           Differences::kContract);
  return roots;
}

std::vector<SourceLocation> LocationsOf(const Tasklet& tasklet,
                                        const Formulas& formulas) {
  std::vector<SourceLocation> locations;
  for (const Store& store : tasklet.stores) {
    if (!formulas.IsExact(store.value) &&
        (locations.empty() || locations.back() != store.location)) {
      locations.push_back(store.location);
    }
  }
  return locations;
}

// A map, or a loop in one, with the tasklets that it repeats.
struct Repeater {
  const Node& node;
  Scope outer;
  Map& owner;
  std::optional<ExprSet> invariant;  // Found on first need.
};

class Guarder {
 public:
  Guarder(Graph& graph, PassContext& context)
      : graph_(graph), context_(context) {}

  void Visit(Block& block, const Scope& scope, Repeater* repeater) {
    std::vector<std::pair<size_t, GuardPlan>> plans;
    for (size_t i = 0; i < block.size(); ++i) {
      if (!block[i].As<Tasklet>()) {
        VisitBodies(block[i], scope, repeater);
      } else if (repeater != nullptr && !IsGuarded(block, i)) {
        std::optional<Decision<GuardPlan>> decision = Plan(block[i], *repeater);
        if (decision && context_.Accepts(*decision)) {
          plans.emplace_back(i, std::get<GuardPlan>(*std::move(decision)));
        }
      }
    }
    if (plans.empty()) return;
    Block result;
    auto next = plans.begin();
    for (size_t i = 0; i < block.size(); ++i) {
      if (next != plans.end() && next->first == i) {
        Apply((next++)->second, block[i], repeater->owner, result);
      }
      result.push_back(std::move(block[i]));
    }
    block = std::move(result);
  }

 private:
  void VisitBodies(Node& node, const Scope& outer, Repeater* repeater) {
    if (IsRare(node) || IsCall(node)) return;
    const Scope scope = Inside(outer, node);
    std::optional<Repeater> inner;
    if (auto* map = node.As<Map>()) {
      inner.emplace(Repeater{node, outer, *map});
    } else if (repeater != nullptr && !node.As<Branch>()) {
      inner.emplace(Repeater{node, outer, repeater->owner});
    }
    for (Block* body : Bodies(node)) {
      Visit(*body, scope, inner ? &*inner : repeater);
    }
  }

  bool IsGuarded(const Block& block, size_t i) const {
    return (i > 0 && RiskOfGuard(graph_, block[i - 1])) ||
           (i + 1 < block.size() && RiskOfGuard(graph_, block[i + 1]));
  }

  // Nothing if the tasklet has no costly operation that may be rewritten.
  std::optional<Decision<GuardPlan>> Plan(const Node& node,
                                          Repeater& repeater) {
    const Tasklet& tasklet = *node.As<Tasklet>();
    std::vector<ExprId> values;
    for (const Store& store : tasklet.stores) values.push_back(store.value);
    const std::vector<ExprId> source = graph_.exprs().PostOrder(values);
    const auto is_costly = [&](ExprId id) {
      const Op op = graph_.exprs()[id].op;
      return Divides(op) || IsExponential(op) || op == Op::kPow;
    };
    if (absl::c_none_of(source, is_costly)) return std::nullopt;

    const Formulas formulas = FormulasIn(tasklet, values, repeater);
    if (absl::c_none_of(formulas.Order(), [&](ExprId id) {
          return is_costly(id) && !formulas.IsExact(id) &&
                 !formulas.IsInvariant(id);
        })) {
      return std::nullopt;
    }
    const ExprSet terms(source.begin(), source.end());
    Quick quick = Rewritten(formulas, tasklet, terms, DataType::kFloat64);
    if (context_.settings().math == MathMode::kMixed) {
      Quick mixed = Rewritten(formulas, tasklet, terms, DataType::kFloat32);
      if (mixed.is_narrow && mixed.tally.operations < quick.tally.operations) {
        quick = std::move(mixed);
      }
    }
    if (graph_.exprs().PostOrder(quick.values).size() >
        kMaxGrowth * source.size()) {
      return Refusal{
          Reason::kWorkLimit,
          absl::StrCat("the formulas of ", Describe(graph_, repeater.node),
                       " would grow more than ", kMaxGrowth,
                       " times, the limit on this pass's work"),
          LocationsOf(tasklet, formulas)};
    }
    const std::vector<ExprId>& plain = formulas.results();
    const Tally before = TallyOf(formulas, Contracted(formulas, plain));
    const Tally& after = quick.tally;
    return GuardPlan{
        {absl::StrCat("take ", Describe(graph_, repeater.node), " from ",
                      before.divisions, " divisions and ", before.functions,
                      " functions to ", after.divisions, " and ",
                      after.functions,
                      quick.is_narrow ? ", with rates in float32" : "",
                      ", under a guard"),
         LocationsOf(tasklet, formulas),
         {.operations = before.operations},
         {.operations = after.operations + OperationsOfGuard(plain.size())}},
        plain,
        std::move(quick.values)};
  }

  Quick Rewritten(Formulas formulas, const Tasklet& tasklet,
                  const ExprSet& source, DataType precision) {
    std::vector<ExprId> states;
    for (const Store& store : tasklet.stores) {
      if (states.size() < formulas.results().size() &&
          store.value == formulas.results()[states.size()]) {
        states.push_back(graph_.Load(store.target));
      }
    }
    ApplyIdentities(formulas, precision);
    ShareExponentials(formulas, precision);
    FormFractions(formulas);
    Quick quick;
    if (precision == DataType::kFloat32) {
      ExprSet stored;
      for (const Store& store : tasklet.stores) {
        stored.insert(graph_.Load(store.target));
      }
      quick.is_narrow = NarrowRates(formulas, stored);
    }
    std::vector<ExprId> values = formulas.results();
    values.push_back(RiskOf(graph_, formulas, source, states));
    DropMagnitudes(formulas, values);
    quick.values = Contracted(formulas, std::move(values));
    quick.tally = TallyOf(formulas, quick.values);
    return quick;
  }

  Formulas FormulasIn(const Tasklet& tasklet, absl::Span<const ExprId> values,
                      Repeater& repeater) {
    if (!sensitivity_) sensitivity_ = SensitivityOf(graph_);
    if (!repeater.invariant) {
      repeater.invariant =
          InvariantExprs(graph_, repeater.node, {.fixed = repeater.outer});
    }
    std::vector<ExprId> sensitive;
    for (const Store& store : tasklet.stores) {
      if (sensitivity_->stores.contains(&store)) {
        sensitive.push_back(store.value);
      }
    }
    return FormulasOf(graph_.exprs(), values, std::move(sensitive),
                      sensitivity_->rounding_sums, *repeater.invariant);
  }

  // Appends what must go before `node`, which keeps its stores and their order.
  void Apply(const GuardPlan& plan, Node& node, Map& owner, Block& out) {
    Tasklet quick;
    Tasklet plain;
    absl::flat_hash_map<ExprId, DataId> locals;
    for (Store& store : node.As<Tasklet>()->stores) {
      const size_t next = plain.stores.size();
      if (next < plan.plain.size() && store.value == plan.plain[next]) {
        const DataId local =
            AddScalar(graph_, graph_.data(store.target.data).name + ".next",
                      graph_.exprs()[store.value].type, &owner);
        locals[store.value] = local;
        quick.stores.push_back(
            {{local}, plan.quick[next], false, store.location});
        plain.stores.push_back({{local}, store.value, false, store.location});
      }
      if (const auto local = locals.find(store.value); local != locals.end()) {
        store.value = graph_.Load(local->second);
      }
    }
    const DataId risk = AddScalar(graph_, "risk", DataType::kFloat64, &owner);
    quick.stores.push_back({{risk}, plan.quick.back()});
    out.push_back({std::move(quick), node.location});
    out.push_back(MakeGuard(graph_, risk, std::move(plain)));
  }

  Graph& graph_;
  PassContext& context_;
  // Found before the first change. Moving a tasklet leaves its stores in place.
  std::optional<Sensitivity> sensitivity_;
};

void GuardAlgebra(Graph& graph, PassContext& context) {
  if (!context.fast()) return;
  Guarder(graph, context).Visit(graph.body(), {}, nullptr);
}

// The sensitive stores are found once, and the invariants of each level of
// nesting. Then some twenty walks take a tasklet through the steps, and in
// mixed mode do so again. The plain formulas stay beside the rewritten ones.
Work WorkOfGuardedAlgebra(const Census& c, const PassSettings& settings) {
  const Amount tries = settings.math == MathMode::kMixed ? 2 : 1;
  Census after =
      WithScalars(Rewritten(c, kMaxGrowth + 2), 2 * c.stores + c.nodes);
  after.nodes += 3 * c.nodes;
  after.pooled = tries * after.pooled;
  const Amount levels = std::min(c.loops + c.maps, c.depth);
  const Work analysis = WorkOfSensitivity(c) +
                        Each(levels, WorkOfInvariants(c)) +
                        Each(5, Walks(2, c)) + Each(4 * tries, Walks(2, after));
  return WorkOfPass(analysis, c.nodes + c.stores, after);
}

}  // namespace

Pass GuardedAlgebra() {
  return MakePass(kGuardingPass, PassKind::kIntrastate,
                  "shares exponentials and divisions, under a guard",
                  GuardAlgebra, WorkOfGuardedAlgebra);
}

}  // namespace mechfuse
