#include "mechfuse/mechanisms/lowering/lower.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/assembly.h"
#include "mechfuse/mechanisms/lowering/instruments.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/lowering/semantics/lint.h"
#include "mechfuse/mechanisms/lowering/storage.h"
#include "mechfuse/mechanisms/lowering/translate/function_tables.h"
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

// Puts the phases together in one of the forms.
class Assembler {
 public:
  explicit Assembler(Driver& driver)
      : compartment_(driver.compartment()),
        graph_(compartment_.graph()),
        instances_(driver.instances()),
        phases_(driver),
        phase_(AddArgumentSymbol(graph_, "phase")),
        t_(compartment_.LoadShared("t")) {}

  void HostDriven() {
    std::vector<Block> cases;
    cases.push_back(Joined(phases_.Initialization(t_)));
    cases.push_back(Joined(phases_.Currents(t_)));
    cases.push_back(Joined(phases_.States(t_)));
    cases.push_back(Joined(phases_.Events(t_)));
    graph_.body() = Tables().refresh;
    Extend(graph_.body(), ChosenBy(phase_, std::move(cases)));
  }

  void StandAlone(bool has_instruments) {
    compartment_.Shared("diam");
    Block values = SetClock("start", {{compartment_.Shared("t"), t_.Like(0)}});
    Extend(values,
           SetVoltage("start", [&](MapBuilder&) { return Load("v_init"); }));
    Extend(values, Joined(phases_.InitialValues(t_)));
    Block currents = Joined(phases_.InitialCurrents(t_));
    if (has_instruments) {
      instruments_.emplace(graph_, CellRanges{.lanes = compartment_.cells()});
    }
    const Range steps =
        instruments_ ? instruments_->steps()
                     : Range{graph_.Iterator("step"), graph_.exprs().Int(0),
                             AddArgumentSymbol(graph_, "steps").id()};
    const Tick tick(compartment_, has_instruments);
    const Block work = Step(tick.midpoint);
    Block events = Joined(phases_.Events(t_));
    TableCode tables = Tables();
    DescribeVariables(InTurn({tables.fills, values, currents}),
                      InTurn({tick.code, work}),
                      InTurn({tables.refresh, events}));

    Block step = tick.code;
    if (instruments_) Extend(step, Observe(instruments_->step(), tick.start));
    Extend(step, work);
    if (instruments_) {
      Extend(step,
             instruments_->MapOverCells("record", [&](MapBuilder& builder) {
               instruments_->Record(
                   builder, [&](Term) { return compartment_.Shared("v"); });
             }));
    }
    graph_.body() = std::move(tables.refresh);
    Extend(graph_.body(),
           ChosenBy(phase_,
                    {PausedForEvents(compartment_, std::move(values),
                                     std::move(currents)),
                     {{Loop{steps, std::move(step)}}},
                     {},
                     std::move(events),
                     instruments_ ? InTurn({Observe(phase_.Like(0), t_),
                                            instruments_->FindFirstFailure()})
                                  : Block()},
                    compartment_.model()));
  }

 private:
  Term Load(absl::string_view name) { return compartment_.LoadShared(name); }

  Block SetVoltage(absl::string_view name,
                   absl::FunctionRef<Term(MapBuilder&)> value) {
    return compartment_.MapOverCells(name, [&](MapBuilder& builder) {
      builder.Set(compartment_.Shared("v"), value(builder));
    });
  }

  // Whether v is clamped, and to what.
  std::pair<Term, Term> Clamp(MapBuilder& builder) {
    if (!instruments_) {
      const Term is_clamped = Unequal(Load("clamped"), 0);
      return {is_clamped, Load("clamp")};
    }
    std::pair clamp(t_, t_);
    instruments_->ForEachVoltageClamp(
        builder, [&](Term, Term is_on, Term mv) { clamp = {is_on, mv}; });
    return clamp;
  }

  Term BackwardEuler(Term stimulus) {
    Term inward = stimulus * (100.0 / Load("area")) - Load("i");
    if (compartment_.HasShared("i_electrode")) {
      inward = inward + Load("i_electrode");
    }
    const Term capacitance = 1e-3 / Load("dt") * Load("cm");
    return Load("v") + inward / (capacitance + Load("g"));
  }

  // The currents are summed ahead of the rest, which can then be one tasklet.
  Block SumCurrents(Memlet& sum) {
    sum = {graph_.AddData({.name = "injected",
                           .storage = Storage::kTransient,
                           .shape = {compartment_.cells().end}}),
           {compartment_.cell().id()}};
    return compartment_.MapOverCells("inject", [&](MapBuilder& builder) {
      bool is_first = true;
      instruments_->ForEachCurrent(builder, [&](Term, Term current) {
        builder.Set(sum, std::exchange(is_first, false)
                             ? current
                             : builder.Load(sum) + current);
      });
    });
  }

  Block Step(Term midpoint) {
    Memlet injected;
    Block step = instruments_ ? SumCurrents(injected) : Block();
    Extend(step, SetVoltage("clamp", [&](MapBuilder& builder) {
             const auto [is_clamped, command] = Clamp(builder);
             // A clamp must not hide that a cell has failed.
             const Term v = Load("v");
             return Select(instruments_ ? And(is_clamped, Call(Op::kEq, v, v))
                                        : is_clamped,
                           command, v);
           }));
    Extend(step, Joined(phases_.Currents(midpoint)));
    Extend(step, SetVoltage("voltage", [&](MapBuilder& builder) {
             const Term next = BackwardEuler(
                 instruments_ ? builder.Load(injected) : Load("stimulus"));
             return Select(Clamp(builder).first, Load("v"), next);
           }));
    Extend(step, Joined(phases_.States(t_)));
    return step;
  }

  Block Observe(Term step, Term t) {
    Memlet v = compartment_.Shared("v");
    std::set<std::string> flags;
    for (const FailureSite& site : compartment_.model().failure_sites) {
      flags.insert(site.flag);
    }
    return instruments_->MapOverCells("observe", [&](MapBuilder& builder) {
      instruments_->DetectSpike(builder, step, [&](Term) { return v; });
      // A clamp keeps v finite, whatever the currents are.
      instruments_->CheckFinite(
          builder, t,
          Select(Clamp(builder).first, Load("i") + Load("v"), Load("v")));
      for (const std::string& flag : flags) {
        const std::string name = instrument::CauseIn(flag);
        if (!graph_.FindData(name)) compartment_.AddArray(name);
        instruments_->CheckFlag(builder, t, {*graph_.FindData(flag), v.indices},
                                {*graph_.FindData(name), v.indices}, v);
      }
    });
  }

  TableCode Tables() {
    TableCode all;
    for (Instance& instance : instances_) {
      TableCode own = LowerTables(instance, phase_);
      Extend(all.fills, std::move(own.fills));
      Extend(all.refresh, std::move(own.refresh));
    }
    return all;
  }

  // A change to what tables read takes effect whenever it is made, so `others`
  // has the code that refreshes them.
  void DescribeVariables(const Block& start, const Block& step,
                         const Block& others) {
    Flow initialization = AnalyzeFlow(graph_, start);
    // Every map loads the voltage, but a table's has no use for it.
    initialization.inputs.erase(compartment_.Shared("v").data);
    DescribeUses(compartment_.model(), initialization,
                 AnalyzeFlow(graph_, step), AnalyzeFlow(graph_, others));
  }

  Compartment& compartment_;
  Graph& graph_;
  std::deque<Instance>& instances_;
  Phases phases_;
  const Term phase_;
  const Term t_;
  std::optional<Instruments> instruments_;
};

}  // namespace

absl::StatusOr<Model> LowerModel(absl::Span<const Mechanism> mechanisms,
                                 const LowerOptions& options, Form form,
                                 std::vector<Diagnostic>* diagnostics) {
  static const trace::Kind kind("lower", "mechanisms");
  const trace::Scope traced(kind);
  MF_RETURN_IF_ERROR(CheckNames(mechanisms));
  MF_RETURN_IF_ERROR(CheckBudget(
      "lowering", WorkOfLowering(mechanisms, options), options.limits));
  Model model{Graph(form == Form::kHostDriven ? "mechanisms" : "population")};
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
  if (form == Form::kHostDriven) {
    assembler.HostDriven();
  } else {
    assembler.StandAlone(/*has_instruments=*/form == Form::kPopulation);
  }
  MF_RETURN_IF_ERROR(driver.Errors(diagnostics));
  driver.Settle(model.graph.body());
  if (form != Form::kHostDriven) KeepPrintedValues(model);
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
