#include "mechfuse/mechanisms/arbor/member_hooks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/arbor/abi_coupling.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::arbor {
namespace {

using lowering::AnalyzeFlow;
using lowering::Compartment;
using lowering::EntryPoint;
using lowering::Extend;
using lowering::Flow;
using lowering::Instance;

// Arbor initialises before it knows dt. No result may depend on this stand-in.
constexpr double kNominalTimeStep = 0.025;

void Prepend(Block& block, Block first) {
  Extend(first, std::move(block));
  block = std::move(first);
}

Block When(Term condition, Block body) {
  Block block;
  if (!body.empty()) block.push_back({Branch{condition.id(), std::move(body)}});
  return block;
}

void ReplaceTimeStep(Compartment& compartment, Block& block, Term by) {
  const ExprId dt = compartment.LoadShared("dt").id();
  RewriteExprs(compartment.graph(), absl::MakeSpan(block),
               [&](ExprId, ExprId id) { return id == dt ? by.id() : id; });
}

void RefuseTimeStepAtStart(Instance& instance, const HookBlocks& hooks) {
  Compartment& compartment = instance.compartment();
  const Graph& graph = compartment.graph();
  std::map<DataId, SourceLocation> tainted = {
      {compartment.Shared("dt").data, {}}};
  const auto is_tainted = [&](ExprId root) {
    return lowering::LoadsAny(graph.exprs(), root, [&](DataId data) {
      return tainted.contains(data);
    });
  };
  lowering::VisitStoresUntilStable(
      graph.exprs(), hooks[kInit],
      [&](const Store& store, absl::Span<const ExprId> conditions) {
        return (is_tainted(store.value) ||
                absl::c_any_of(conditions, is_tainted)) &&
               tainted.emplace(store.target.data, store.location).second;
      });
  Block step = hooks[kCurrents];
  Extend(step, hooks[kStates]);
  Flow flow = AnalyzeFlow(graph, step);
  for (const Hook hook : {kEvent, kWriteIons}) {
    flow.inputs.merge(AnalyzeFlow(graph, hooks[hook]).inputs);
  }
  for (const auto& [data, location] : tainted) {
    if (!flow.inputs.contains(data) || !instance.IsPerInstance(data)) {
      continue;
    }
    instance.diagnostics().Refuse(
        location,
        absl::StrCat("the initial '", graph.data(data).name,
                     "' depends on dt, which Arbor does not know yet"),
        "compute it in the block that uses it");
  }
}

// NEURON initialises once, and writers of concentrations first.
void InitializeOnce(Instance& instance, Term is_first, Block& init) {
  const Flow flow = AnalyzeFlow(instance.compartment().graph(), init);
  if (absl::c_any_of(instance.module().variables, [&](const auto& variable) {
        return KeepsConcentration(instance.mechanism(), variable);
      })) {
    init = When(is_first, std::move(init));
  } else if (absl::c_any_of(flow.inputs, [&](const auto& input) {
               return flow.written.contains(input.first);
             })) {
    init = When(lowering::Not(is_first), std::move(init));
  }
}

// Each step's kernel has tables of its own, which it builds when it finds them
// stale. What building them does to the instances belongs to initialisation.
void AddTables(Instance& instance, fusion::Ports& ports, HookBlocks& hooks) {
  Compartment& compartment = instance.compartment();
  Graph& graph = compartment.graph();
  Block refresh = lowering::RefreshTables(
      instance, {graph.exprs(), graph.exprs().Constant(Value::Bool(false))});
  if (refresh.empty()) return;
  const Block& build = refresh.front().As<Branch>()->then_body;
  Prepend(hooks[kInit], build);
  const lowering::DataSet tables = WrittenData(build);
  ReplaceTimeStep(compartment, refresh,
                  ports.Scalar("steady_dt", {Source::kSteadyTimeStep}));
  for (const Hook hook : {kEvent, kPostEvent, kCurrents, kStates}) {
    if (absl::c_any_of(
            AnalyzeFlow(graph, hooks[hook]).inputs,
            [&](const auto& input) { return tables.contains(input.first); })) {
      Prepend(hooks[hook], refresh);
    }
  }
}

void StartWrittenGlobals(Instance& instance, int member,
                         const Description& description, fusion::Ports& ports,
                         lowering::MapBuilder& builder) {
  for (const nmodl::Variable& variable : instance.module().variables) {
    if (!IsWrittenGlobal(instance, variable)) continue;
    for (const Memlet& element : instance.Find(variable.name)->elements) {
      const std::string& name =
          description.state_vars[ports.by_data().at(element.data).index].name;
      const auto global = absl::c_find_if(
          description.globals,
          [&](const Field& field) { return field.name == name; });
      builder.Set(element,
                  ports.Scalar(instance.Qualify(variable.name + ".global"),
                               {Source::kGlobal, member,
                                global - description.globals.begin()}));
    }
  }
}

// The variables that Arbor would fill with NaN, and that a hook may read before
// INITIAL has set them.
std::vector<Memlet> UnsetVariables(const Instance& instance,
                                   const HookBlocks& hooks) {
  const Graph& graph = instance.compartment().graph();
  Flow flow = AnalyzeFlow(graph, hooks[kInit]);
  for (const Block& hook : hooks) {
    for (const auto& input : AnalyzeFlow(graph, hook).inputs) {
      if (!flow.always_written.contains(input.first)) flow.inputs.insert(input);
    }
  }
  std::vector<Memlet> unset;
  for (const nmodl::Variable& variable : instance.module().variables) {
    const lowering::Slot* slot = instance.Find(variable.name);
    if (slot == nullptr || variable.kind == nmodl::VariableKind::kParameter) {
      continue;
    }
    for (const Memlet& element : slot->elements) {
      if (flow.inputs.contains(element.data) &&
          std::isnan(graph.data(element.data).default_value.value_or(0))) {
        unset.push_back(element);
      }
    }
  }
  return unset;
}

}  // namespace

HookBlocks LowerHooks(Instance& instance) {
  Compartment& compartment = instance.compartment();
  Graph& graph = compartment.graph();
  const Memlet clock = ClockOf(instance);
  const Term t(graph.exprs(), graph.Load(clock));
  const Term dt = compartment.LoadShared("dt");
  const auto lower = [&](const lowering::Occasion& occasion,
                         std::initializer_list<EntryPoint> entries) {
    Block block;
    for (const EntryPoint entry : entries) {
      Extend(block, LowerEntryPoint(instance, entry, occasion));
    }
    return block;
  };
  HookBlocks hooks;
  hooks[kInit] = lower({t.Like(0), dt},
                       {EntryPoint::kStartTables, EntryPoint::kBeforeInitial,
                        EntryPoint::kInitial, EntryPoint::kAfterInitial,
                        EntryPoint::kBeforeStep});
  hooks[kEvent] = lower({t, dt}, {EntryPoint::kEvent});
  hooks[kPostEvent] = lower({t, dt}, {EntryPoint::kPostEvent});
  hooks[kWriteIons] = lower({t, dt}, {EntryPoint::kWriteIons});
  hooks[kCurrents] = lower({t + 0.5 * dt, dt}, {EntryPoint::kCheckTables,
                                                EntryPoint::kBeforeBreakpoint,
                                                EntryPoint::kCurrents});
  hooks[kStates] = lower({t, dt}, {EntryPoint::kStates, EntryPoint::kAfterSolve,
                                   EntryPoint::kBeforeStep});

  if (absl::c_any_of(hooks, [&](const Block& block) {
        return AnalyzeFlow(graph, block).inputs.contains(clock.data);
      })) {
    const auto set_clock = [&](Hook hook, Term value) {
      Prepend(hooks[hook], instance.MapOverSites(
                               "clock", [&](lowering::MapBuilder& builder) {
                                 builder.Set(clock, value);
                               }));
    };
    set_clock(kInit, t.Like(0));
    set_clock(kStates, t + dt);
  }
  return hooks;
}

void CompleteHooks(Instance& instance, int member,
                   const Description& description, fusion::Ports& ports,
                   HookBlocks& hooks) {
  const Term is_first = lowering::Unequal(ports.integer(kIsFirstInit), 0);
  AddTables(instance, ports, hooks);
  if (!instance.is_arbor()) {
    RefuseTimeStepAtStart(instance, hooks);
    InitializeOnce(instance, is_first, hooks[kInit]);
  }
  Compartment& compartment = instance.compartment();
  ReplaceTimeStep(compartment, hooks[kInit],
                  compartment.LoadShared("dt").Like(kNominalTimeStep));
  const std::vector<Memlet> unset = UnsetVariables(instance, hooks);
  Prepend(
      hooks[kInit],
      When(is_first,
           instance.MapOverSites("start", [&](lowering::MapBuilder& builder) {
             for (const Memlet& variable : unset) {
               builder.Set(variable, builder.Real(NAN));
             }
             StartWrittenGlobals(instance, member, description, ports, builder);
             for (const auto& variable : instance.module().variables) {
               if (!KeepsConcentration(instance.mechanism(), variable)) {
                 continue;
               }
               builder.Set(instance.ElementOf(variable),
                           builder.Load(instance.IonArray(variable)));
             }
           })));
}

}  // namespace mechfuse::arbor
