#include "mechfuse/transforms/intrastate/guarded_algebra.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/transforms/algebra/exact_terms.h"
#include "mechfuse/transforms/algebra/exponentials.h"
#include "mechfuse/transforms/algebra/fractions.h"
#include "mechfuse/transforms/algebra/identities.h"
#include "mechfuse/transforms/algebra/narrowing.h"
#include "mechfuse/transforms/algebra/range_guard.h"
#include "mechfuse/transforms/analysis/invariants.h"
#include "mechfuse/transforms/analysis/sensitivity.h"
#include "mechfuse/transforms/intrastate/contraction.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// What the branch costs, and each result that waits for it.
constexpr double kOperationsOfBranch = 6;
constexpr double kOperationsOfWaiting = 1;

// No published formula comes near this, and the work bound rests on it.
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
    if (WeightOf(expr.op) >= WeightOf(Op::kExp)) ++tally.functions;
  }
  return tally;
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

  bool changed() const { return changed_; }

  void Visit(Block& block, const Scope& scope, Repeater* repeater) {
    std::vector<std::pair<size_t, GuardPlan>> plans;
    for (size_t i = 0; i < block.size(); ++i) {
      if (!block[i].As<Tasklet>()) {
        VisitBodies(block[i], scope, repeater);
      } else if (repeater != nullptr && !IsGuarded(block, i)) {
        std::optional<GuardPlan> plan = Plan(block[i], *repeater);
        if (plan && context_.Accepts(plan->proposal)) {
          plans.emplace_back(i, *std::move(plan));
        }
      }
    }
    if (plans.empty()) return;
    changed_ = true;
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
    if (IsRare(node)) return;
    Scope scope = outer;
    for (const Range& range : RangesOf(node)) scope.push_back(range);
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

  std::optional<GuardPlan> Plan(const Node& node, Repeater& repeater) {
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
      return std::nullopt;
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
         {.operations =
              after.operations + kOperationsOfBranch +
              kOperationsOfWaiting * static_cast<double>(plain.size())}},
        plain,
        std::move(quick.values)};
  }

  Quick Rewritten(Formulas formulas, const Tasklet& tasklet,
                  const ExprSet& source, DataType precision) {
    ApplyIdentities(formulas, precision);
    ShareExponentials(formulas, precision);
    FormFractions(formulas);
    Quick quick;
    if (precision == DataType::kFloat32) {
      ExprSet states;
      for (const Store& store : tasklet.stores) {
        states.insert(graph_.Load(store.target));
      }
      quick.is_narrow = NarrowRates(formulas, states);
    }
    std::vector<ExprId> values = formulas.results();
    values.push_back(RiskOf(graph_, formulas, source));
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
  bool changed_ = false;
};

}  // namespace

bool GuardAlgebra(Graph& graph, PassContext& context) {
  if (!context.fast()) return false;
  Guarder guarder(graph, context);
  guarder.Visit(graph.body(), {}, nullptr);
  return guarder.changed();
}

}  // namespace mechfuse
