#include "mechfuse/mechanisms/lowering/lower.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/lowering/semantics/lint.h"
#include "mechfuse/mechanisms/lowering/storage.h"
#include "mechfuse/mechanisms/lowering/translate/function_tables.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/lowering/work_bounds.h"

namespace mechfuse {
namespace lowering {
namespace {

absl::Status BindPointer(const std::string& pointer, const std::string& target,
                         Driver& driver) {
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot bind '", pointer, "' to '", target, "': ", why));
  };
  const std::optional<Memlet> place =
      driver.compartment().FindPublished(target);
  if (!place) return refuse("there is no such variable");
  for (Instance& instance : driver.instances()) {
    for (const std::string& name : instance.mechanism().pointers) {
      if (instance.Qualify(name) != pointer) continue;
      const nmodl::Variable& variable = *instance.module().FindVariable(name);
      if (variable.length) return refuse("it is an array");
      if (place->indices.empty() && instance.IsWritten(variable)) {
        return refuse("it is assigned to, and the variable is not per cell");
      }
      instance.BindPointer(name, *place);
      return absl::OkStatus();
    }
  }
  return refuse("there is no such POINTER");
}

// Puts the phases together in one of the two forms.
class Assembler {
 public:
  explicit Assembler(Driver& driver)
      : compartment_(driver.compartment()),
        graph_(compartment_.graph()),
        instances_(driver.instances()),
        phases_(driver),
        phase_(Symbol("phase")),
        t_(compartment_.LoadShared("t")) {}

  void HostDriven() {
    cases_.push_back(Joined(phases_.Initialization(t_)));
    cases_.push_back(Joined(phases_.Currents(t_)));
    cases_.push_back(Joined(phases_.States(t_)));
    Finish();
  }

  void StandAlone() {
    compartment_.Shared("diam");
    Block start = Scalars("start", {{compartment_.Shared("t"), t_.Like(0)}});
    Extend(start, SetVoltage("start", [&](Term) { return Load("v_init"); }));
    Extend(start, Joined(phases_.InitialValues(t_)));
    initial_values_ = std::ssize(start);
    Extend(start, Joined(phases_.InitialCurrents(t_)));
    cases_.push_back(std::move(start));

    const Range steps{graph_.Iterator("step"), graph_.exprs().Int(0),
                      Symbol("steps").id()};
    Block step = Step();
    steps_ = AnalyzeFlow(graph_, step);
    cases_.emplace_back().push_back({Loop{steps, std::move(step)}});
    cases_.emplace_back();
    Finish();
  }

 private:
  Term Symbol(absl::string_view name) {
    return {graph_.exprs(), graph_.exprs().Symbol(
                                graph_.AddSymbol(name, SymbolKind::kArgument))};
  }

  Term Load(absl::string_view name) { return compartment_.LoadShared(name); }

  static Block Scalars(absl::string_view name,
                       absl::Span<const MapBuilder::Update> updates) {
    Tasklet tasklet;
    for (const auto& [target, value] : updates) {
      tasklet.stores.push_back({target, value.id()});
    }
    State state{absl::StrCat("clock.", name)};
    state.body.push_back({std::move(tasklet)});
    Block block;
    block.push_back({std::move(state)});
    return block;
  }

  Block SetVoltage(absl::string_view name,
                   absl::FunctionRef<Term(Term)> from_old) {
    return compartment_.MapOverCells(name, [&](MapBuilder& builder) {
      builder.Set(compartment_.Shared("v"), from_old(Load("v")));
    });
  }

  Term BackwardEuler(Term v) {
    const Term stimulus = Load("stimulus");
    Term inward = stimulus * (100.0 / Load("area")) - Load("i");
    if (compartment_.HasShared("i_electrode")) {
      inward = inward + Load("i_electrode");
    }
    const Term capacitance = 1e-3 / Load("dt") * Load("cm");
    return v + inward / (capacitance + Load("g"));
  }

  // Time grows by two half steps, and so rounds as NEURON's does.
  Block Step() {
    const Memlet midpoint{
        graph_.AddData({.name = "t_midpoint", .storage = Storage::kTransient})};
    const Term half = 0.5 * Load("dt");
    Block step = Scalars(
        "tick",
        {{midpoint, t_ + half}, {compartment_.Shared("t"), t_ + half + half}});
    const Term clamped = Unequal(Load("clamped"), 0);
    Extend(step, SetVoltage("clamp", [&](Term v) {
             return Select(clamped, Load("clamp"), v);
           }));
    Extend(step,
           Joined(phases_.Currents({graph_.exprs(), graph_.Load(midpoint)})));
    Extend(step, SetVoltage("voltage", [&](Term v) {
             return Select(clamped, v, BackwardEuler(v));
           }));
    Extend(step, Joined(phases_.States(t_)));
    return step;
  }

  void Finish() {
    cases_.push_back(Joined(phases_.Events(t_)));
    const Term initializes =
        Equal(phase_, static_cast<int>(Phase::kInitialize));
    Block fills;
    Block tables;
    for (Instance& instance : instances_) {
      Block refills = LowerEntryPoint(instance, EntryPoint::kRefillTables,
                                      {t_, Load("dt")});
      Extend(fills, instance.table_states);
      Extend(tables, RefreshTables(instance, initializes, std::move(refills)));
    }
    if (steps_) {
      DescribeVariables(std::move(fills), tables);
      PauseStartForEvents();
    }

    Block chosen;
    for (size_t k = cases_.size(); k-- > 0;) {
      if (cases_[k].empty()) continue;
      Branch branch{Equal(phase_, static_cast<double>(k)).id(),
                    std::move(cases_[k]), std::exchange(chosen, {})};
      chosen.push_back({std::move(branch)});
    }
    graph_.body() = std::move(tables);
    Extend(graph_.body(), std::move(chosen));
  }

  void PauseStartForEvents() {
    Model& model = compartment_.model();
    if (absl::c_none_of(model.event_ports, [](const EventPort& port) {
          return port.semantics == Semantics::kNeuron;
        })) {
      return;
    }
    const Memlet part = compartment_.AddScalar("start_part");
    model.start_part = compartment_.NameOf(part);
    Block whole = std::exchange(cases_.front(), {});
    const auto unless = [&](StartPart other, auto first, auto last) {
      const Term runs =
          Unequal({graph_.exprs(), graph_.Load(part)}, static_cast<int>(other));
      cases_.front().push_back(
          {Branch{runs.id(), Block(std::make_move_iterator(first),
                                   std::make_move_iterator(last))}});
    };
    const auto pause = whole.begin() + initial_values_;
    unless(StartPart::kCurrents, whole.begin(), pause);
    unless(StartPart::kValues, pause, whole.end());
  }

  // `start` fills the tables, and `tables` refreshes them.
  void DescribeVariables(Block start, const Block& tables) {
    // A change to what tables read takes effect whenever it is made.
    Block others = tables;
    Extend(others, cases_.back());
    Extend(start, cases_.front());
    Flow initialization = AnalyzeFlow(graph_, start);
    // Every map loads the voltage, but a table's has no use for it.
    const DataId v = compartment_.Shared("v").data;
    initialization.inputs.erase(v);
    DescribeUses(compartment_.model(), initialization, *steps_,
                 AnalyzeFlow(graph_, others));
  }

  Compartment& compartment_;
  Graph& graph_;
  std::deque<Instance>& instances_;
  Phases phases_;
  const Term phase_;
  const Term t_;
  std::vector<Block> cases_;  // By the value of `phase`.
  std::optional<Flow> steps_;
  int64_t initial_values_ = 0;  // The states before the initial currents.
};

// Makes the arrays that record calls of printf arguments. In the host-driven
// form they stay transients that nothing reads, so the optimiser removes them.
void KeepPrintedValues(Model& model) {
  const auto keep = [&](const std::string& name) {
    Data& data = model.graph.data(*model.graph.FindData(name));
    data.storage = Storage::kArgument;
    data.default_value = 0;
  };
  for (const PrintSite& site : model.print_sites) {
    keep(site.flag);
    for (const std::string& value : site.values) {
      if (!value.empty()) keep(value);
    }
  }
}

}  // namespace

absl::StatusOr<Model> LowerModel(absl::Span<const Mechanism> mechanisms,
                                 const LowerOptions& options, Form form,
                                 std::vector<Diagnostic>* diagnostics) {
  static const trace::Kind kind("lower", "mechanisms");
  const trace::Scope traced(kind);
  MF_RETURN_IF_ERROR(CheckNames(mechanisms));
  MF_RETURN_IF_ERROR(CheckBudget(
      "lowering", WorkOfLowering(mechanisms, options), options.limits));
  Model model{Graph(form == Form::kStandAlone ? "population" : "mechanisms")};
  Driver driver(model, options);
  MF_RETURN_IF_ERROR(driver.Start(mechanisms, IonKeeper::kGraph));
  for (Instance& instance : driver.instances()) {
    Lint(instance);
    DeclareFunctionTables(instance);
  }
  for (const auto& [pointer, target] : options.pointers) {
    if (options.pointers.contains(target)) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot bind '", pointer, "' to '", target,
                       "', which is itself bound"));
    }
    MF_RETURN_IF_ERROR(BindPointer(pointer, target, driver));
  }

  Assembler assembler(driver);
  if (form == Form::kStandAlone) {
    assembler.StandAlone();
  } else {
    assembler.HostDriven();
  }
  MF_RETURN_IF_ERROR(driver.Errors(diagnostics));
  driver.Settle(model.graph.body());
  if (form == Form::kStandAlone) KeepPrintedValues(model);
  RemoveUnusedData(model);
  return model;
}

}  // namespace lowering

absl::StatusOr<Graph> Lower(absl::Span<const Mechanism> mechanisms,
                            const LowerOptions& options) {
  MF_ASSIGN_OR_RETURN(
      lowering::Model model,
      lowering::LowerModel(mechanisms, options, lowering::Form::kHostDriven));
  return std::move(model.graph);
}

absl::StatusOr<Graph> LowerStandAlone(absl::Span<const Mechanism> mechanisms,
                                      const LowerOptions& options) {
  MF_ASSIGN_OR_RETURN(
      lowering::Model model,
      lowering::LowerModel(mechanisms, options, lowering::Form::kStandAlone));
  return std::move(model.graph);
}

}  // namespace mechfuse
