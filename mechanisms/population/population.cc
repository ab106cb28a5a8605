#include "mechfuse/mechanisms/population/population.h"

#include <cmath>
#include <set>
#include <utility>

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/population/printout.h"
#include "mechfuse/mechanisms/population/simulation.h"
#include "mechfuse/mechanisms/population/variables.h"

namespace mechfuse {

struct Population::Parts {
  Parts(PopulationOptions given, std::unique_ptr<Simulation> made,
        absl::Span<const Mechanism> loaded)
      : options(std::move(given)),
        mechanisms(loaded.begin(), loaded.end()),
        simulation(std::move(made)),
        engine(simulation->engine()),
        variables(engine, mechanisms) {}

  absl::Status Set(absl::string_view name, absl::Span<const double> values,
                   Variables::Cells cells) {
    if (!cells && variables.NeedsOneForEachCell(name, values)) {
      MF_RETURN_IF_ERROR(LowerWithPerCell(name));
    }
    MF_RETURN_IF_ERROR(
        variables.Set(name, values, simulation->initialized(), cells));
    return engine.status();
  }

  absl::Status LowerWithPerCell(absl::string_view name) {
    LowerOptions wider = options.lowering;
    wider.per_cell.emplace(name);
    MF_ASSIGN_OR_RETURN(
        lowering::Model model,
        lowering::LowerModel(mechanisms, wider, lowering::Form::kPopulation));
    const std::set<std::string> written = engine.written();
    MF_RETURN_IF_ERROR(engine.Adopt(std::move(model)));
    options.lowering = std::move(wider);
    variables.ReadModel();
    // As when a TABLE is no longer one for all cells.
    if (simulation->initialized() && engine.written() != written) {
      variables.AwaitInitialization(name);
    }
    return engine.Compile();
  }

  absl::Status Transfer(Archive& archive) {
    std::set<std::string> per_cell = options.lowering.per_cell;
    archive(per_cell);
    for (const std::string& name : per_cell) {
      if (!options.lowering.per_cell.contains(name)) {
        MF_RETURN_IF_ERROR(LowerWithPerCell(name));
      }
    }
    MF_RETURN_IF_ERROR(simulation->Transfer(archive));
    archive(variables);
    return absl::OkStatus();
  }

  PopulationOptions options;
  const std::vector<Mechanism> mechanisms;
  const std::unique_ptr<Simulation> simulation;
  Engine& engine;
  Variables variables;
  std::vector<std::string> columns = {"t", "v", "i"};
};

absl::StatusOr<std::unique_ptr<Population>> Population::Create(
    absl::Span<const Mechanism> mechanisms, const PopulationOptions& options) {
  MF_ASSIGN_OR_RETURN(lowering::Model model,
                      lowering::LowerModel(mechanisms, options.lowering,
                                           lowering::Form::kPopulation));
  MF_ASSIGN_OR_RETURN(auto simulation,
                      Simulation::Create(std::move(model), options));
  MF_RETURN_IF_ERROR(simulation->engine().Compile());
  auto parts =
      std::make_unique<Parts>(options, std::move(simulation), mechanisms);
  for (const std::string& column : parts->engine.model().columns) {
    parts->columns.push_back(column);
  }
  if (parts->variables.Has("seed")) parts->engine["seed"][0] = options.seed;

  std::unique_ptr<Population> population(new Population(std::move(parts)));
  const std::pair<const char*, double> settings[] = {
      {"celsius", options.celsius},
      {"v_init", options.v_init},
      {"cm", options.cm},
      {"diam", options.diam},
      {"area", options.area}};
  for (const auto& [name, value] : settings) {
    MF_RETURN_IF_ERROR(population->Set(name, value));
  }
  return population;
}

Population::Population(std::unique_ptr<Parts> parts)
    : parts_(std::move(parts)) {}
Population::~Population() = default;

const PopulationOptions& Population::options() const { return parts_->options; }
double Population::time() const { return parts_->simulation->time(); }
bool Population::initialized() const {
  return parts_->simulation->initialized();
}
const Graph& Population::graph() const { return parts_->engine.model().graph; }
const std::optional<Report>& Population::report() const {
  return parts_->engine.report();
}

const std::vector<VariableInfo>& Population::variables() const {
  return parts_->variables.all();
}

const std::vector<std::string>& Population::columns() const {
  return parts_->columns;
}

absl::StatusOr<VariableInfo> Population::Describe(
    absl::string_view name) const {
  return parts_->variables.Describe(name);
}

absl::StatusOr<absl::Span<double>> Population::View(absl::string_view name) {
  MF_ASSIGN_OR_RETURN(const absl::Span<double> values,
                      parts_->variables.View(name));
  parts_->engine.Follow(values);
  MF_RETURN_IF_ERROR(parts_->engine.status());
  return values;
}

absl::Status Population::Set(absl::string_view name,
                             absl::Span<const double> values) {
  return parts_->Set(name, values, std::nullopt);
}

absl::Status Population::SetCells(absl::string_view name,
                                  absl::Span<const int64_t> cells,
                                  absl::Span<const double> values) {
  return parts_->Set(name, values, cells);
}

absl::Status Population::SetFunctionTable(
    absl::string_view name, absl::Span<const std::vector<double>> axes,
    absl::Span<const double> values) {
  return parts_->variables.SetFunctionTable(name, axes, values);
}

absl::Status Population::AddCurrentClamp(Clamp clamp) {
  clamp.node = 0;
  return simulation().protocol().AddCurrentClamp(std::move(clamp));
}

absl::Status Population::AddVoltageClamp(Clamp clamp) {
  clamp.node = 0;
  return simulation().protocol().AddVoltageClamp(std::move(clamp));
}

absl::Status Population::AddWaveform(Waveform waveform) {
  waveform.node = 0;
  return simulation().protocol().AddWaveform(std::move(waveform));
}

void Population::ClearClamps() { simulation().protocol().Clear(); }

absl::Status Population::DetectSpikes(absl::Span<const double> thresholds) {
  return simulation().DetectSpikes(thresholds, 0);
}

absl::Status Population::Connect(Connection connection) {
  return ConnectAll({std::move(connection)});
}

absl::Status Population::ConnectAll(std::vector<Connection> connections) {
  return simulation().Connect(std::move(connections));
}

void Population::ClearConnections() { simulation().events().Disconnect(); }

const std::vector<EmittedEvent>& Population::emitted_events() const {
  return parts_->simulation->events().emitted();
}

std::string Population::TakePrintout() {
  return CollectPrintout(parts_->engine);
}

absl::Status Population::Initialize(RunControl* control) {
  MF_RETURN_IF_ERROR(parts_->variables.BeginInitialization());
  const RunControl unwatched;
  MF_RETURN_IF_ERROR(
      simulation().Initialize(control != nullptr ? *control : unwatched));
  parts_->variables.ApplyHeldValues();
  return parts_->engine.status();
}

absl::StatusOr<Recording> Population::Run(int64_t steps,
                                          const RecordOptions& record,
                                          RunControl* control) {
  MF_RETURN_IF_ERROR(simulation().CheckIsSound());
  Probes probes;
  for (const std::string& name : record.variables) {
    MF_ASSIGN_OR_RETURN(const std::string data, parts_->variables.DataOf(name));
    probes.push_back({{data}});
  }
  MF_ASSIGN_OR_RETURN(
      Recorder recorder,
      Recorder::Create(record, steps, parts_->engine, std::move(probes)));
  MF_RETURN_IF_ERROR(initialized() ? parts_->variables.BeginRun()
                                   : Initialize(control));
  RunControl unwatched;
  return simulation().Run(steps, std::move(recorder),
                          control != nullptr ? *control : unwatched);
}

absl::StatusOr<std::vector<CellFailure>> Population::Failures() {
  return simulation().Failures();
}

Simulation& Population::simulation() { return *parts_->simulation; }

absl::StatusOr<std::vector<int64_t>> Population::CellsNotFinite(
    absl::string_view name) {
  MF_ASSIGN_OR_RETURN(const absl::Span<double> values,
                      parts_->variables.View(name));
  parts_->engine.Refresh(values);
  MF_RETURN_IF_ERROR(parts_->engine.status());
  std::vector<int64_t> cells;
  for (int64_t cell = 0; cell < std::ssize(values); ++cell) {
    if (!std::isfinite(values[cell])) cells.push_back(cell);
  }
  return cells;
}

bool Population::is_clamped() const {
  return parts_->simulation->protocol().is_clamped();
}

absl::StatusOr<std::string> Population::SaveState() {
  Archive archive;
  MF_RETURN_IF_ERROR(parts_->Transfer(archive));
  return archive.TakeBytes();
}

absl::Status Population::RestoreState(absl::string_view saved) {
  Archive archive(saved);
  MF_RETURN_IF_ERROR(parts_->Transfer(archive));
  if (archive.ok() && archive.is_used_up()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the saved state is not that of a population like this one");
}

}  // namespace mechfuse
