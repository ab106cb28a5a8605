#include "mechfuse/mechanisms/population/simulation.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/instruments.h"

namespace mechfuse {
namespace {

namespace instrument = lowering::instrument;
using lowering::kStepsPerSpikeWord;

// How long one call of the program should take, and so a request to stop.
constexpr std::chrono::milliseconds kCallDuration(100);
// With fewer steps in a call, a tile's data would mostly come from memory. A
// call may take longer for the sake of these.
constexpr int64_t kStepsToFillTheCache = 16;
constexpr std::chrono::milliseconds kLongestCall(1500);

// These hold nothing from one call to the next.
const std::set<std::string>& Buffers() {
  static const auto* const names =
      new std::set<std::string>{instrument::kTrace,
                                instrument::kTraceRow,
                                instrument::kSharedWave,
                                instrument::kOwnWave,
                                instrument::kSpikes,
                                instrument::NodesOf(instrument::kTrace),
                                instrument::NodesOf(instrument::kSharedWave)};
  return *names;
}

std::vector<std::string> MovingData(const Engine& engine) {
  std::vector<std::string> names;
  for (const std::string& name : engine.written()) {
    if (engine.model().moving.contains(name) && !Buffers().contains(name)) {
      names.push_back(name);
    }
  }
  return names;
}

struct Moment {
  std::map<std::string, std::vector<double>> values;
  int64_t size = 0;
  double dt = 0;
  double time = 0;
  int64_t steps = 0;

  void Transfer(Archive& archive) { archive(values, size, dt, time, steps); }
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

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Create(
    lowering::Model model, const PopulationOptions& options) {
  MF_RETURN_IF_ERROR(Check(options));
  MF_ASSIGN_OR_RETURN(Engine engine, Engine::Create(std::move(model), options));
  engine["dt"][0] = options.dt;
  engine.SetSymbol(instrument::kFirstRecorded, 0);
  MF_RETURN_IF_ERROR(PlaceSlots(engine, instrument::kSpikes, {}));
  return std::unique_ptr<Simulation>(
      new Simulation(std::move(engine), options.dt));
}

void Simulation::Fill(const std::string& data, double value) {
  absl::Span<double> values = engine_[data];
  absl::c_fill(values, value);
}

absl::Status Simulation::Connect(std::vector<Connection> connections) {
  absl::Status status =
      events_.Connect(std::move(connections),
                      initialized_ ? std::optional(time()) : std::nullopt);
  status.Update(engine_.Publish());
  return status;
}

absl::Status Simulation::DetectSpikes(absl::Span<const double> thresholds,
                                      int64_t node) {
  if ((thresholds.size() != 1 && std::ssize(thresholds) != engine_.size()) ||
      !AreFinite(thresholds)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "spikes need one finite threshold, or one for each of the ",
        engine_.size(), " cells"));
  }
  MF_RETURN_IF_ERROR(
      PlaceSlots(engine_, instrument::kSpikes, {static_cast<double>(node)}));
  const absl::Span<double> levels = engine_[instrument::kThreshold];
  engine_.ForEachCell(
      engine_.buffer(instrument::kThreshold), 0, [&](int64_t cell, int64_t at) {
        levels[at] = thresholds[thresholds.size() == 1 ? 0 : cell];
      });
  detects_spikes_ = true;
  // So that a v which is already above makes no spike.
  Fill(instrument::kIsAbove, 1);
  return absl::OkStatus();
}

absl::Status Simulation::RunPhase(Phase phase, int64_t steps) {
  engine_["t"][0] = clock_.time;
  engine_["dt"][0] = clock_.dt;
  return engine_.Run(phase, steps);
}

absl::Status Simulation::RunInitialization(const RunControl& control) {
  clock_ = {clock_.dt};
  engine_.ForgetFailures();
  for (const std::string& flag : engine_.failure_flags()) {
    Fill(instrument::CauseIn(flag), 0);
  }
  Fill(instrument::kFailedAt, std::numeric_limits<double>::infinity());
  Fill(instrument::kFirstFailure, std::numeric_limits<double>::infinity());
  Fill(instrument::kIsAbove, 1);
  events_.Clear();
  const std::string part = engine_.model().start_part;
  const auto run = [&](lowering::StartPart wanted) {
    if (!part.empty()) engine_[part][0] = static_cast<int>(wanted);
    return RunPhase(Phase::kInitialize);
  };
  MF_RETURN_IF_ERROR(run(lowering::StartPart::kValues));
  MF_RETURN_IF_ERROR(events_.Start());
  MF_RETURN_IF_ERROR(events_.Deliver(clock_.AfterStep(), control.stop));
  if (!part.empty()) MF_RETURN_IF_ERROR(run(lowering::StartPart::kCurrents));
  MF_RETURN_IF_ERROR(RunPhase(Phase::kObserve));
  Fill(instrument::kIsAbove, 1);
  return absl::OkStatus();
}

absl::Status Simulation::Initialize(const RunControl& control) {
  failure_ = absl::OkStatus();
  engine_.guards().Restart();
  absl::Status status = RunInitialization(control);
  status.Update(engine_.Publish());
  initialized_ = status.ok();
  return status;
}

absl::Status Simulation::CheckIsSound() const {
  if (failure_.ok()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "initialise again, for an earlier run failed: ", failure_.message()));
}

absl::StatusOr<int64_t> Simulation::ReserveBuffers(int64_t steps,
                                                   Recorder& recorder) {
  steps = std::clamp<int64_t>(steps, 1, lowering::kMaxStepsPerCall);
  MF_ASSIGN_OR_RETURN(steps, recorder.Start(steps, time()));
  MF_ASSIGN_OR_RETURN(steps, protocol_.ReserveWaves(steps));
  if (!detects_spikes_) return steps;
  const int64_t words =
      StepsInABuffer((steps + kStepsPerSpikeWord - 1) / kStepsPerSpikeWord,
                     engine_.tiles() * engine_.width());
  MF_RETURN_IF_ERROR(engine_.Reserve(
      instrument::kSpikes, {engine_.tiles(), words, engine_.width()}, 1));
  return std::min(steps, words * kStepsPerSpikeWord);
}

void Simulation::CollectSpikes(absl::Span<const double> starts,
                               Recording& recording) {
  if (!detects_spikes_) return;
  const Buffer& buffer = engine_.buffer(instrument::kSpikes);
  const absl::Span<double> words = engine_[instrument::kSpikes];
  for (int64_t word = 0; word * kStepsPerSpikeWord < std::ssize(starts);
       ++word) {
    engine_.ForEachCell(buffer, word, [&](int64_t cell, int64_t at) {
      for (auto bits = static_cast<uint32_t>(std::exchange(words[at], 0));
           bits != 0; bits &= bits - 1) {
        recording.spikes.push_back(
            {cell, starts[word * kStepsPerSpikeWord + std::countr_zero(bits)]});
      }
    });
  }
}

// Each step looks at what the one before has left. This does so for the last.
absl::Status Simulation::Observe(Recording& recording) {
  const absl::Status status = RunPhase(Phase::kObserve);
  CollectSpikes({time()}, recording);
  return status;
}

// Takes from 1 to `limit` steps in one call.
absl::Status Simulation::Advance(int64_t limit, Recorder& recorder) {
  MF_ASSIGN_OR_RETURN(const double next_switch,
                      protocol_.ApplyClamps(clock_.Midpoint()));
  MF_RETURN_IF_ERROR(engine_.Compile());
  if (engine_.tries_guards()) {
    limit = std::min(limit, fusion::kStepsPerVerdict -
                                clock_.steps % fusion::kStepsPerVerdict);
  }
  Clock after = clock_;
  std::vector<double> times = {after.time};
  std::vector<double> midpoints;
  do {
    midpoints.push_back(after.Midpoint());
    after.Tick();
    times.push_back(after.time);
  } while (std::ssize(midpoints) < std::min(limit, steps_per_call_) &&
           after.Midpoint() < next_switch &&
           !events_.IsAnyDue(after.BeforeStep()));
  const int64_t steps = std::ssize(midpoints);
  protocol_.ApplyWaves(midpoints);
  recorder.BeforeCall(steps);

  const auto start = std::chrono::steady_clock::now();
  const absl::Status ran = RunPhase(Phase::kSteps, steps);
  const auto duration = std::chrono::steady_clock::now() - start;
  const auto allowed =
      steps <= kStepsToFillTheCache ? kLongestCall : kCallDuration;
  if (duration > allowed) {
    steps_per_call_ = std::max<int64_t>(1, steps / 2);
  } else if (steps == steps_per_call_ &&
             2 * duration < (steps < kStepsToFillTheCache ? kLongestCall
                                                          : kCallDuration)) {
    steps_per_call_ = std::min(2 * steps, lowering::kMaxStepsPerCall);
  }
  CollectSpikes(absl::MakeSpan(times).first(steps), recorder.recording());
  clock_ = after;
  engine_.guards().AfterSteps(clock_.steps,
                              engine_.Instances(engine_.model().voltage));
  // So that the failures are listed, even if they have ended the run.
  if (absl::IsAborted(ran)) Observe(recorder.recording()).IgnoreError();
  MF_RETURN_IF_ERROR(ran);
  engine_["t"][0] = clock_.time;
  recorder.AfterCall(absl::MakeSpan(times).subspan(1));
  return absl::OkStatus();
}

absl::Status Simulation::Simulate(int64_t steps, Recorder& recorder,
                                  RunControl& control) {
  MF_ASSIGN_OR_RETURN(const int64_t most, ReserveBuffers(steps, recorder));
  while (recorder.steps() < steps && !control.stop) {
    // An event may set v, and so hide a spike.
    if (detects_spikes_ && events_.IsAnyDue(clock_.BeforeStep())) {
      MF_RETURN_IF_ERROR(Observe(recorder.recording()));
    }
    MF_RETURN_IF_ERROR(events_.Deliver(clock_.BeforeStep(), control.stop));
    // A stop has cut the delivery short; the next run finishes it.
    if (control.stop && events_.IsAnyDue(clock_.BeforeStep())) {
      return absl::OkStatus();
    }
    MF_RETURN_IF_ERROR(Advance(
        std::min({steps - recorder.steps(), most, recorder.StepsToNextStop()}),
        recorder));
    control.steps_done = recorder.steps();
  }
  MF_RETURN_IF_ERROR(Observe(recorder.recording()));
  return events_.Deliver(clock_.AfterStep(), control.stop);
}

absl::StatusOr<Recording> Simulation::Run(int64_t steps, Recorder recorder,
                                          RunControl& control) {
  MF_RETURN_IF_ERROR(CheckIsSound());
  MF_RETURN_IF_ERROR(engine_.Compile());
  control.steps_done = 0;
  failure_ = Simulate(steps, recorder, control);
  failure_.Update(engine_.Publish());
  MF_RETURN_IF_ERROR(failure_);
  return std::move(recorder.recording());
}

absl::StatusOr<std::vector<CellFailure>> Simulation::Failures() {
  const absl::Span<const double> first =
      engine_.Locate(instrument::kFirstFailure);
  engine_.Refresh(first);
  MF_RETURN_IF_ERROR(engine_.status());
  if (!std::isfinite(first[0])) return std::vector<CellFailure>();
  std::map<int64_t, CellFailure> found;
  const absl::Span<const double> times = engine_.Locate(instrument::kFailedAt);
  engine_.Refresh(times);
  engine_.ForEachCell(engine_.buffer(instrument::kFailedAt), 0,
                      [&](int64_t cell, int64_t at) {
                        if (std::isfinite(times[at])) {
                          found[cell] = {cell, times[at], "it blew up"};
                        }
                      });
  for (const std::string& flag : engine_.failure_flags()) {
    const std::string cause = instrument::CauseIn(flag);
    const absl::Span<const double> lines = engine_.Locate(cause);
    engine_.Refresh(lines);
    for (int64_t at = 0; at < std::ssize(lines); ++at) {
      if (lines[at] == 0) continue;
      const auto failure =
          found.find(engine_.CellAt(engine_.buffer(cause), at));
      if (failure != found.end()) {
        failure->second.cause = ToString(engine_.DiagnosticOf(flag, lines[at]));
      }
    }
  }
  MF_RETURN_IF_ERROR(engine_.status());
  std::vector<CellFailure> failures;
  for (auto& [cell, failure] : found) failures.push_back(std::move(failure));
  return failures;
}

absl::StatusOr<std::string> Simulation::SaveMoment() {
  MF_RETURN_IF_ERROR(CheckIsSound());
  Moment moment{.size = engine_.size(),
                .dt = clock_.dt,
                .time = clock_.time,
                .steps = clock_.steps};
  for (const std::string& name : MovingData(engine_)) {
    const absl::Span<const double> values = engine_[name];
    moment.values[name].assign(values.begin(), values.end());
  }
  MF_RETURN_IF_ERROR(engine_.status());
  Archive archive;
  archive(moment, events_, engine_.guards());
  return archive.TakeBytes();
}

absl::Status Simulation::RestoreMoment(absl::string_view saved) {
  Archive archive(saved);
  Moment moment;
  archive(moment);
  const auto fits = [&](const std::string& name) {
    const auto values = moment.values.find(name);
    if (values != moment.values.end()) {
      return values->second.size() == engine_.Locate(name).size();
    }
    // A variable that has been kept since then is computed anew in each step.
    return absl::c_any_of(engine_.model().variables,
                          [&](const lowering::ModelVariable& variable) {
                            return variable.data == name && variable.computed;
                          });
  };
  if (!archive.ok() || moment.size != engine_.size() ||
      moment.dt != clock_.dt || !absl::c_all_of(MovingData(engine_), fits)) {
    return absl::InvalidArgumentError(
        "the state was saved by a population with other cells, or another "
        "size, target or dt");
  }
  for (const std::string& name : MovingData(engine_)) {
    if (const auto values = moment.values.find(name);
        values != moment.values.end()) {
      absl::c_copy(values->second, engine_[name].begin());
    } else {
      Fill(name, std::numeric_limits<double>::quiet_NaN());
    }
  }
  archive(events_, engine_.guards());
  clock_ = {moment.dt, moment.time, moment.steps};
  Fill(instrument::kIsAbove, 1);
  failure_ = absl::OkStatus();
  initialized_ = true;
  return engine_.Publish();
}

absl::Status Simulation::Transfer(Archive& archive) {
  MF_RETURN_IF_ERROR(engine_.Transfer(archive, Buffers()));
  absl::StatusCode code = failure_.code();
  std::string message(failure_.message());
  archive(protocol_, events_, clock_.time, clock_.steps, detects_spikes_,
          initialized_, code, message, engine_.guards());
  failure_ = absl::Status(code, message);
  return absl::OkStatus();
}

}  // namespace mechfuse
