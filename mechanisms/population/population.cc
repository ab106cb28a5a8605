#include "mechfuse/mechanisms/population/population.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/population/engine.h"
#include "mechfuse/mechanisms/population/event_queue.h"
#include "mechfuse/mechanisms/population/printout.h"
#include "mechfuse/mechanisms/population/protocol.h"
#include "mechfuse/mechanisms/population/recorder.h"
#include "mechfuse/mechanisms/population/variables.h"

namespace mechfuse {
namespace {

// How long one call of the program may take, and so a request to stop.
constexpr std::chrono::milliseconds kCallDuration(100);

// The simulators' two ways to tell the time, which round differently.
struct Clock {
  double dt;
  double time = 0;  // NEURON's, which grows by two half steps.
  int64_t steps = 0;

  double Midpoint() const { return time + 0.5 * dt; }
  void Tick() {
    time = Midpoint() + 0.5 * dt;
    ++steps;
  }
  Deadline BeforeStep() const {
    return {Midpoint(), static_cast<double>(steps + 1) * dt};
  }
  Deadline AfterStep() const { return {time, 0}; }
};

absl::Status Check(const PopulationOptions& options) {
  if (options.size < 0 || options.size > kMaxSymbolValue) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a population's size must be from 0 to 2^40, not ", options.size));
  }
  if (!(options.dt > 0) || !std::isfinite(options.dt)) {
    return absl::InvalidArgumentError(
        absl::StrCat("dt must be a finite number above 0, not ", options.dt));
  }
  if (options.threads < 0) {
    return absl::InvalidArgumentError(
        "the number of threads cannot be negative");
  }
  return absl::OkStatus();
}

}  // namespace

struct Population::Parts {
  Parts(PopulationOptions given, Engine made,
        absl::Span<const Mechanism> mechanisms)
      : options(std::move(given)),
        engine(std::move(made)),
        variables(engine, mechanisms) {}

  absl::Status Run(Phase phase, int64_t steps = 0) {
    engine["t"][0] = clock.time;
    engine["dt"][0] = clock.dt;
    return engine.Run(phase, steps);
  }

  absl::Status Initialize(const RunControl& control) {
    clock = {options.dt};
    engine.ForgetFailures();
    events.Clear();
    const std::string& part = engine.model().start_part;
    const auto run = [&](lowering::StartPart wanted) {
      if (!part.empty()) engine[part][0] = static_cast<int>(wanted);
      return Run(Phase::kInitialize);
    };
    MF_RETURN_IF_ERROR(run(lowering::StartPart::kValues));
    MF_RETURN_IF_ERROR(events.Start());
    MF_RETURN_IF_ERROR(events.Deliver(clock.AfterStep(), control.stop));
    if (!part.empty()) MF_RETURN_IF_ERROR(run(lowering::StartPart::kCurrents));
    variables.ApplyHeldValues();
    return absl::OkStatus();
  }

  // Takes from 1 to `limit` steps in one call, and returns how many.
  absl::StatusOr<int64_t> Advance(int64_t limit) {
    const double next_switch = protocol.Apply(clock.Midpoint());
    Clock after = clock;
    int64_t steps = 0;
    do {
      after.Tick();
      ++steps;
    } while (steps < std::min(limit, steps_per_call) &&
             after.Midpoint() < next_switch &&
             !events.IsAnyDue(after.BeforeStep()));

    const auto start = std::chrono::steady_clock::now();
    MF_RETURN_IF_ERROR(Run(Phase::kSteps, steps));
    const auto duration = std::chrono::steady_clock::now() - start;
    if (duration > kCallDuration) {
      steps_per_call = std::max<int64_t>(1, steps / 2);
    } else if (steps == steps_per_call && duration < kCallDuration / 2) {
      steps_per_call = std::min<int64_t>(2 * steps, int64_t{1} << 22);
    }
    clock = after;
    engine["t"][0] = clock.time;
    return steps;
  }

  absl::Status Simulate(int64_t steps, Recorder& recorder,
                        RunControl& control) {
    while (recorder.steps() < steps && !control.stop) {
      MF_RETURN_IF_ERROR(events.Deliver(clock.BeforeStep(), control.stop));
      // A stop has cut the delivery short; the next run finishes it.
      if (control.stop && events.IsAnyDue(clock.BeforeStep())) {
        return absl::OkStatus();
      }
      MF_ASSIGN_OR_RETURN(const int64_t taken,
                          Advance(std::min(steps - recorder.steps(),
                                           recorder.StepsToNextRow())));
      recorder.Advance(taken, clock.time);
      control.steps_done = recorder.steps();
    }
    return events.Deliver(clock.AfterStep(), control.stop);
  }

  absl::Status Transfer(Archive& archive) {
    MF_RETURN_IF_ERROR(engine.Transfer(archive));
    absl::StatusCode code = failure.code();
    std::string message(failure.message());
    archive(variables, protocol, events, clock.time, clock.steps, initialized,
            code, message);
    failure = absl::Status(code, message);
    return absl::OkStatus();
  }

  const PopulationOptions options;
  Engine engine;
  Variables variables;
  Protocol protocol{engine};
  EventQueue events{engine};
  std::vector<std::string> columns = {"t", "v", "i"};
  Clock clock{options.dt};
  int64_t steps_per_call = 4;
  bool initialized = false;
  absl::Status failure;  // Of the run since the last initialisation.
};

absl::StatusOr<std::unique_ptr<Population>> Population::Create(
    absl::Span<const Mechanism> mechanisms, const PopulationOptions& options) {
  MF_RETURN_IF_ERROR(Check(options));
  MF_ASSIGN_OR_RETURN(lowering::Model model,
                      lowering::LowerModel(mechanisms, options.lowering,
                                           lowering::Form::kStandAlone));
  MF_ASSIGN_OR_RETURN(Engine engine, Engine::Create(std::move(model), options));
  auto parts = std::make_unique<Parts>(options, std::move(engine), mechanisms);
  for (const std::string& column : parts->engine.model().columns) {
    parts->columns.push_back(column);
  }
  parts->engine["dt"][0] = options.dt;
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
double Population::time() const { return parts_->clock.time; }
bool Population::initialized() const { return parts_->initialized; }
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
  MF_RETURN_IF_ERROR(parts_->variables.Set(name, values, initialized()));
  return parts_->engine.status();
}

absl::Status Population::SetCells(absl::string_view name,
                                  absl::Span<const int64_t> cells,
                                  absl::Span<const double> values) {
  MF_RETURN_IF_ERROR(parts_->variables.Set(name, values, initialized(), cells));
  return parts_->engine.status();
}

absl::Status Population::SetFunctionTable(
    absl::string_view name, absl::Span<const std::vector<double>> axes,
    absl::Span<const double> values) {
  return parts_->variables.SetFunctionTable(name, axes, values);
}

absl::Status Population::AddCurrentClamp(Clamp clamp) {
  return parts_->protocol.AddCurrentClamp(std::move(clamp));
}

absl::Status Population::AddVoltageClamp(Clamp clamp) {
  return parts_->protocol.AddVoltageClamp(std::move(clamp));
}

void Population::ClearClamps() { parts_->protocol.Clear(); }

absl::Status Population::Connect(Connection connection) {
  return ConnectAll({std::move(connection)});
}

absl::Status Population::ConnectAll(std::vector<Connection> connections) {
  absl::Status status = parts_->events.Connect(
      std::move(connections),
      initialized() ? std::optional(time()) : std::nullopt);
  status.Update(parts_->engine.Publish());
  return status;
}

const std::vector<EmittedEvent>& Population::emitted_events() const {
  return parts_->events.emitted();
}

std::string Population::TakePrintout() {
  return CollectPrintout(parts_->engine);
}

absl::Status Population::Initialize(RunControl* control) {
  MF_RETURN_IF_ERROR(parts_->variables.BeginInitialization());
  parts_->failure = absl::OkStatus();
  const RunControl unwatched;
  absl::Status status =
      parts_->Initialize(control != nullptr ? *control : unwatched);
  status.Update(parts_->engine.Publish());
  parts_->initialized = status.ok();
  return status;
}

absl::StatusOr<Recording> Population::Run(int64_t steps,
                                          const RecordOptions& record,
                                          RunControl* control) {
  if (steps < 0 || steps > kMaxSymbolValue) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the number of steps must be from 0 to 2^40, not ", steps));
  }
  if (!parts_->failure.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("initialise again, for an earlier run failed: ",
                     parts_->failure.message()));
  }
  std::vector<absl::Span<const double>> sources;
  for (const std::string& name : record.variables) {
    MF_ASSIGN_OR_RETURN(sources.emplace_back(), parts_->variables.View(name));
  }
  MF_ASSIGN_OR_RETURN(
      Recorder recorder,
      Recorder::Create(record, steps, parts_->engine, std::move(sources)));
  MF_RETURN_IF_ERROR(initialized() ? parts_->variables.BeginRun()
                                   : Initialize(control));
  if (record.include_start) recorder.AddRow(time());

  RunControl unwatched;
  if (control == nullptr) control = &unwatched;
  control->steps_done = 0;
  parts_->failure = parts_->Simulate(steps, recorder, *control);
  parts_->failure.Update(parts_->engine.Publish());
  MF_RETURN_IF_ERROR(parts_->failure);
  return std::move(recorder).Finish();
}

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
  return parts_->engine.Locate("clamped")[0] != 0;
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
