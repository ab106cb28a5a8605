#include "mechfuse/mechanisms/lowering/branched_cell.h"

#include <deque>
#include <utility>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/lowering/storage.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::lowering {
namespace {

using Code = RegionLowering::Code;

class BranchedAssembler {
 public:
  BranchedAssembler(Model& model, const BranchedOptions& options)
      : model_(model),
        graph_(model.graph),
        options_(options),
        phase_(AddArgumentSymbol(graph_, "phase")),
        cells_{Range{graph_.Iterator("tile"), graph_.exprs().Int(0),
                     AddArgumentSymbol(graph_, "tiles").id()},
               {graph_.Iterator("lane"), graph_.exprs().Int(0),
                graph_.exprs().Int(options.tile_width)}},
        instruments_(graph_, cells_) {
    model.tile_width = options.tile_width;
  }

  absl::Status Assemble(absl::Span<const Region> regions) {
    for (const Region& region : regions) {
      MF_RETURN_IF_ERROR(regions_
                             .emplace_back(model_, region,
                                           static_cast<int>(regions_.size()),
                                           options_.lowering)
                             .Start());
    }
    Compartment& clock = regions_.front().compartment();
    const Term t = clock.LoadShared("t");
    const Tick tick(clock, /*keeps_start=*/true);
    std::vector<Pieces> step_checks;
    std::vector<Pieces> last_checks;
    for (RegionLowering& region : regions_) {
      MF_ASSIGN_OR_RETURN(codes_.emplace_back(),
                          region.Lower(phase_, tick.midpoint));
      step_checks.push_back(region.CheckFlags(instruments_, tick.start));
      last_checks.push_back(region.CheckFlags(instruments_, t));
    }
    KeepPrintedValues(model_);
    DescribeVariables();
    const TreeSolver& solver = Widen();

    Block values = InTurn({SetClock("start", {{clock.Shared("t"), t.Like(0)}}),
                           Spread(&Code::values)});
    Block step =
        InTurn({tick.code,
                Observe(solver, instruments_.step(), tick.start, step_checks),
                solver.ClampVoltages(), Spread(&Code::currents), solver.Solve(),
                Spread(&Code::states),
                instruments_.MapOverCells("record", [&](MapBuilder& builder) {
                  instruments_.Record(builder, [&](Term node) {
                    return solver.VoltageAt(node);
                  });
                })});
    graph_.body() = Spread(&Code::refresh);
    Extend(graph_.body(),
           ChosenBy(phase_,
                    {PausedForEvents(clock, std::move(values),
                                     Spread(&Code::initial_currents)),
                     {{Loop{instruments_.steps(), std::move(step)}}},
                     {},
                     Spread(&Code::events),
                     InTurn({Observe(solver, phase_.Like(0), t, last_checks),
                             instruments_.FindFirstFailure()})},
                    model_));
    for (RegionLowering& region : regions_) region.RemoveStandIns();
    model_.voltage = graph_.data(solver.v()).name;
    model_.variables.push_back({.name = "v",
                                .data = model_.voltage,
                                .unit = "mV",
                                .is_shared = true,
                                .region = -1,
                                .read_by_steps = true,
                                .set_by_initialization = true});
    ChooseStorage(solver);
    return absl::OkStatus();
  }

 private:
  Block Unspread(Pieces Code::* phase) const {
    Block all;
    for (const Code& code : codes_) Extend(all, Joined(code.*phase));
    return all;
  }

  Block Spread(Pieces Code::* phase) const {
    Block all;
    for (size_t k = 0; k < codes_.size(); ++k) {
      Extend(all, regions_[k].Spread(codes_[k].*phase));
    }
    return all;
  }

  // The host may run the initial currents in a call of their own.
  void DescribeVariables() {
    const Block currents = Unspread(&Code::initial_currents);
    Flow others = AnalyzeFlow(
        graph_, InTurn({Unspread(&Code::refresh), Unspread(&Code::events)}));
    others.inputs.merge(AnalyzeFlow(graph_, currents).inputs);
    DescribeUses(
        model_,
        AnalyzeFlow(graph_, InTurn({Unspread(&Code::fills),
                                    Unspread(&Code::values), currents})),
        AnalyzeFlow(graph_, InTurn({Unspread(&Code::currents),
                                    Unspread(&Code::states)})),
        others);
  }

  const TreeSolver& Widen() {
    std::vector<Term> firsts = {phase_.Like(0)};
    for (RegionLowering& region : regions_) {
      firsts.push_back(firsts.size() == 1 ? region.sites()
                                          : firsts.back() + region.sites());
    }
    solver_.emplace(graph_, instruments_, firsts.back());
    for (size_t k = 0; k < regions_.size(); ++k) {
      regions_[k].Widen({instruments_, cells_, *solver_, firsts[k],
                         regions_.front().compartment()});
    }
    return *solver_;
  }

  // A NaN anywhere in the tree reaches the root in one step.
  Block Observe(const TreeSolver& solver, Term step, Term t,
                absl::Span<const Pieces> checks) const {
    Block code = instruments_.MapOverCells("observe", [&](MapBuilder& builder) {
      instruments_.DetectSpike(
          builder, step, [&](Term node) { return solver.VoltageAt(node); });
      instruments_.CheckFinite(
          builder, t, builder.Load(solver.VoltageAt(solver.Root(builder))));
    });
    for (size_t k = 0; k < checks.size(); ++k) {
      Extend(code, regions_[k].Spread(checks[k]));
    }
    return code;
  }

  // Only states, and parameters that differ, then take memory for each cell.
  void ChooseStorage(const TreeSolver& solver) {
    DataSet lasting;
    for (const RegionLowering& region : regions_) {
      lasting.insert(region.lasting().begin(), region.lasting().end());
    }
    const DataSet written = WrittenData(graph_.body());
    std::vector<DataId> parameters = solver.parameters();
    for (const ModelVariable& variable : model_.variables) {
      const DataId id = *graph_.FindData(variable.data);
      Data& data = graph_.data(id);
      if (data.storage != Storage::kArgument || data.shape.empty()) continue;
      if (!written.contains(id)) {
        parameters.push_back(id);
      } else if (variable.computed && !lasting.contains(id) &&
                 !options_.kept.contains(variable.name)) {
        data.storage = Storage::kTransient;
        data.default_value.reset();
        model_.hidden.insert(variable.name);
      }
    }
    for (const DataId id : parameters) {
      const Term stride =
          AddArgumentSymbol(graph_, TileStrideOf(graph_.data(id).name));
      graph_.data(id).strides = {stride.id(), cells_.lanes.end,
                                 graph_.exprs().Int(1)};
    }
    RemoveUnusedData(model_);
  }

  Model& model_;
  Graph& graph_;
  const BranchedOptions& options_;
  const Term phase_;
  const CellRanges cells_;
  Instruments instruments_;
  std::deque<RegionLowering> regions_;
  std::vector<Code> codes_;
  std::optional<TreeSolver> solver_;
};

}  // namespace

absl::StatusOr<Model> LowerBranchedCell(absl::Span<const Region> regions,
                                        const BranchedOptions& options) {
  static const trace::Kind kind("lower", "branched cell");
  const trace::Scope traced(kind);
  if (regions.empty()) {
    return absl::InvalidArgumentError("a cell needs a region");
  }
  Model model{Graph("population")};
  MF_RETURN_IF_ERROR(BranchedAssembler(model, options).Assemble(regions));
  return model;
}

}  // namespace mechfuse::lowering
