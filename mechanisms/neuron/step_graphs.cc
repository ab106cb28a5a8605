#include "mechfuse/mechanisms/neuron/step_graphs.h"

#include <array>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/fusion/ports.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/driver.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/neuron/hook_ports.h"
#include "mechfuse/mechanisms/neuron/table_lowering.h"

namespace mechfuse::nrn {
namespace {

using fusion::Port;
using fusion::Source;
using lowering::EntryPoint;
using lowering::Extend;
using lowering::Instance;

constexpr std::pair<Hook, EntryPoint> kEntryPoints[] = {
    {kCurrents, EntryPoint::kCurrents},
    {kStates, EntryPoint::kStates},
    {kDerivatives, EntryPoint::kDerivatives},
    {kCorrection, EntryPoint::kCorrection},
    {kBeforeBreakpoint, EntryPoint::kBeforeBreakpoint},
    {kAfterSolve, EntryPoint::kAfterSolve},
    {kBeforeStep, EntryPoint::kBeforeStep}};

Source SourceOf(nmodl::IonQuantity quantity) {
  switch (quantity) {
    case nmodl::IonQuantity::kReversal:
      return Source::kIonReversal;
    case nmodl::IonQuantity::kInside:
      return Source::kIonInside;
    case nmodl::IonQuantity::kOutside:
      return Source::kIonOutside;
    default:
      return Source::kIonCurrent;
  }
}

class StepLowerer {
 public:
  explicit StepLowerer(absl::Span<const Ingredient> members)
      : members_(members),
        driver_(model_, {.ion_conductances = true}),
        compartment_(driver_.compartment()),
        instances_(driver_.instances()),
        ports_(compartment_,
               members[0].source->mechanism.kind == MechanismKind::kPoint,
               /*wants_dense=*/false) {}

  absl::StatusOr<fusion::KernelGraphs> Run(
      const PassSettings& settings, const std::vector<std::string>& disable) {
    MF_RETURN_IF_ERROR(Lower());
    BindSimulatorData();
    for (int k = 0; k < std::ssize(instances_); ++k) BindVariables(k);
    Block steps;
    for (int hook = kCurrents; hook < kHooks; ++hook) {
      Extend(steps, hooks_[hook]);
    }
    const bool may_flush =
        settings.math != MathMode::kStrict && MayFlush(steps);

    fusion::KernelGraphs graphs;
    for (int hook = 0; hook < kHooks; ++hook) {
      // A group's other hooks only say what its kernels must store.
      if (hooks_[hook].empty() ||
          (members_.size() > 1 &&
           !IsFused(static_cast<Hook>(hook),
                    members_[0].variant.is_variable_step))) {
        continue;
      }
      HookPorts own(model_, hooks_[hook], ports_.by_data());
      MF_RETURN_IF_ERROR(own.Adapt(members_, carried_, ports_.sites()));
      MF_ASSIGN_OR_RETURN(
          graphs[hook],
          fusion::OptimizeHook(own.model(), own.body(), own.ports(),
                               hook == kInit
                                   ? PassSettings{.math = MathMode::kStrict}
                                   : settings,
                               disable));
      graphs[hook]->may_flush = may_flush && hook != kInit;
      if (graphs[hook]->ports.empty()) graphs[hook].reset();
    }
    return graphs;
  }

 private:
  absl::Status Lower() {
    for (const Ingredient& member : members_) {
      mechanisms_.push_back(member.source->mechanism);
    }
    MF_RETURN_IF_ERROR(
        driver_.Start(mechanisms_, lowering::IonKeeper::kHost,
                      std::vector(mechanisms_.size(), &ports_.sites())));
    for (int k = 0; k < std::ssize(instances_); ++k) LowerMember(k);
    std::vector<Diagnostic> diagnostics;
    if (!driver_.Errors(&diagnostics).ok()) return FirstError(diagnostics);
    if (!hooks_[kCurrents].empty()) AddSums(hooks_[kCurrents]);
    for (const Block& block : hooks_) {
      ForEachNode(block, [&](const Node& node) {
        const auto* map = node.As<Map>();
        if (map == nullptr) return;
        for (const auto& [data, location] :
             lowering::AnalyzeFlow(model_.graph, map->body).inputs) {
          carried_.insert(data);
        }
      });
    }
    return absl::OkStatus();
  }

  void LowerMember(int member) {
    Instance& instance = instances_[member];
    const auto& [source, variant] = members_[member];
    instance.fails_at_printf = true;
    const TableLowering& tables =
        tables_.emplace_back(instance, member, ports_, variant.uses_tables);
    if (source->exposure.wanted.contains("v") &&
        source->module().is_thread_safe) {
      instance.last_voltage = instance.Auxiliary("last.v");
      ports_.Bind(instance.last_voltage->data, {Source::kLastVoltage, member});
    }
    for (const auto& [hook, entry] : kEntryPoints) {
      if (!source->Covers(variant, hook)) continue;
      const bool is_halved = variant.is_second_order && hook == kStates;
      const Term dt = compartment_.LoadShared("dt");
      Extend(hooks_[hook],
             LowerEntryPoint(instance, entry,
                             {.t = compartment_.LoadShared("t"),
                              .dt = is_halved ? 0.5 * dt : dt,
                              .is_variable_step = variant.is_variable_step,
                              .extrapolates = is_halved}));
    }
    Extend(hooks_[kInit], tables.fill());
  }

  // The members' currents are summed first, so that the nodes are reached once.
  // The sum of conductances goes to the column of one member.
  void AddSums(Block& currents) {
    const Memlet i = compartment_.Shared("i");
    const Memlet g = compartment_.Shared("g");
    const Memlet rhs = compartment_.AddArray("rhs");
    MakeTransient(model_.graph, i.data);
    ports_.BindShared(rhs.data, {Source::kCurrent}, ports_.Node());
    const auto holder =
        absl::c_find_if(instances_, [](const Instance& instance) {
          return !lowering::CurrentsOf(instance.module()).empty();
        });
    ports_.Bind(g.data, {Source::kSlopeColumn,
                         static_cast<int>(holder - instances_.begin())});
    Block all =
        compartment_.MapOverCells("clear", [&](lowering::MapBuilder& builder) {
          builder.SetAll({{i, builder.Real(-0.0)}, {g, builder.Real(-0.0)}});
        });
    Extend(all, std::move(currents));
    Extend(all, compartment_.MapOverCells(
                    "apply", [&](lowering::MapBuilder& builder) {
                      builder.Accumulate(rhs, -builder.Load(i));
                    }));
    currents = std::move(all);
  }

  void BindSimulatorData() {
    for (const auto& [name, source] : {std::pair("t", Source::kTime),
                                       {"dt", Source::kTimeStep},
                                       {"celsius", Source::kCelsius}}) {
      ports_.Bind(compartment_.Shared(name).data, {source});
    }
    for (const auto& [name, source] :
         {std::pair("v", Source::kVoltage), {"area", Source::kArea}}) {
      ports_.BindShared(compartment_.Shared(name).data, {source},
                        ports_.Node());
    }
  }

  void BindVariables(int member) {
    const Instance& instance = instances_[member];
    const std::vector<nmodl::Variable>& variables = instance.module().variables;
    for (int index = 0; index < std::ssize(variables); ++index) {
      const nmodl::Variable& variable = variables[index];
      if (variable.ion) BindIon(instance, {Source::kIonIndex, member, index});
      if (variable.name == "diam" && variable.used &&
          HomeOf(variable) == Home::kNone) {
        ports_.Bind(compartment_.Shared("diam").data,
                    {Source::kDiameter, member, index});
      }
      if (HomeOf(variable) == Home::kNone) continue;
      const std::vector<Memlet>& elements =
          instance.Find(variable.name)->elements;
      for (int k = 0; k < std::ssize(elements); ++k) {
        BindElement(variable, elements[k],
                    {.source = Source::kColumn,
                     .member = member,
                     .index = index,
                     .element = k});
      }
    }
  }

  void BindElement(const nmodl::Variable& variable, const Memlet& element,
                   Port port) {
    if (HomeOf(variable) != Home::kColumn) {
      port.source = HomeOf(variable) == Home::kShared ? Source::kGlobal
                                                      : Source::kPointer;
      return ports_.Bind(element.data, port);
    }
    const auto& [source, variant] = members_[port.member];
    BindColumn(
        element.data, port, variable,
        IsVisible(variable) || source->exposure.wanted.contains(variable.name));
    if (const auto rate = instances_[port.member].FindRateOf(element)) {
      port.source = Source::kRateColumn;
      BindColumn(rate->data, port, variable, variant.is_variable_step);
    }
  }

  // The elements of an array lie side by side in one column.
  void BindColumn(DataId data, const Port& port,
                  const nmodl::Variable& variable, bool is_kept) {
    if (!is_kept && !carried_.contains(data)) {
      return MakeTransient(model_.graph, data);
    }
    ports_.Bind(data, port);
    if (variable.length.value_or(1) > 1) {
      model_.graph.data(data).strides = {
          model_.graph.exprs().Int(*variable.length)};
    }
  }

  void BindIon(const Instance& instance, Port port) {
    const nmodl::Variable& variable = instance.module().variables[port.index];
    const std::string& ion = variable.ion->ion;
    if (!ion_rows_.contains(ion)) {
      ion_rows_.emplace(ion, ports_.Index(ion + ".row", port));
    }
    port.source = SourceOf(variable.ion->quantity);
    ports_.BindShared(instance.IonArray(variable).data, port,
                      ion_rows_.at(ion));
    if (port.source != Source::kIonCurrent) return;
    port.source = Source::kIonSlope;
    ports_.BindShared(
        instance.ions().Conductance(instance.mechanism(), ion)->data, port,
        ion_rows_.at(ion));
  }

  // What other mechanisms make of a concentration or of a POINTER's target is
  // not known here.
  bool MayFlush(const Block& steps) const {
    lowering::DataSet states;
    for (const auto& [data, port] : ports_.by_data()) {
      if (port.source != Source::kColumn || !carried_.contains(data)) continue;
      const nmodl::Variable& variable =
          instances_[port.member].module().variables[port.index];
      if (variable.kind == nmodl::VariableKind::kState || variable.assigned) {
        states.insert(data);
      }
    }
    return absl::c_none_of(
               members_,
               [](const Ingredient& member) {
                 return member.source->keeps_its_turn ||
                        member.source->exposure.events_see_subnormals;
               }) &&
           !lowering::NeedsSubnormals(model_.graph, steps, std::move(states));
  }

  const absl::Span<const Ingredient> members_;
  std::vector<Mechanism> mechanisms_;
  lowering::Model model_{Graph("neuron")};
  lowering::Driver driver_;
  lowering::Compartment& compartment_;
  std::deque<Instance>& instances_;
  fusion::Ports ports_;
  std::deque<TableLowering> tables_;
  std::map<std::string, Term> ion_rows_;
  std::array<Block, kHooks> hooks_;
  lowering::DataSet carried_;  // What some hook may read before it writes it.
};

}  // namespace

bool IsFused(Hook hook, bool is_variable_step) {
  return hook == kCurrents ||
         (is_variable_step ? hook == kDerivatives || hook == kCorrection
                           : hook == kStates);
}

absl::StatusOr<fusion::KernelGraphs> OptimizeStep(
    absl::Span<const Ingredient> members, const PassSettings& settings,
    const std::vector<std::string>& disable) {
  return StepLowerer(members).Run(settings, disable);
}

absl::StatusOr<fusion::KernelGraphs> OptimizeIon(const PassSettings& settings) {
  lowering::Model model{Graph("ion")};
  lowering::Compartment compartment(model);
  fusion::Ports ports(compartment, /*may_repeat=*/false, /*wants_dense=*/false);
  const auto column = [&](absl::string_view name, IonColumn which) {
    const Memlet element = compartment.AddArray(name);
    ports.Bind(element.data, {Source::kColumn, 0, which});
    return element;
  };
  ports.Bind(compartment.Shared("celsius").data, {Source::kCelsius});
  const Block body =
      compartment.MapOverCells("ion", [&](lowering::MapBuilder& builder) {
        builder.Set(column("current", kIonI), builder.Real(0));
        builder.Set(column("slope", kIonDiDv), builder.Real(0));
        const Term follows =
            ports.PerInstance("follows_nernst", {Source::kFollowsNernst});
        builder.If(lowering::Unequal(follows, 0), [&] {
          const Term valence = ports.Scalar("valence", {Source::kIonValence});
          const Term inside = builder.Load(column("inside", kIonIn));
          const Term outside = builder.Load(column("outside", kIonOut));
          builder.Set(column("reversal", kIonE),
                      lowering::Select(
                          lowering::Equal(valence, 0), builder.Real(0),
                          lowering::Nernst(compartment.LoadShared("celsius"),
                                           valence, inside, outside)));
        });
      });
  fusion::KernelGraphs graphs;
  MF_ASSIGN_OR_RETURN(
      graphs[kCurrents],
      fusion::OptimizeHook(model, body, ports.by_data(), settings));
  return graphs;
}

}  // namespace mechfuse::nrn
