#include "mechfuse/mechanisms/population/protocol.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/instruments.h"

namespace mechfuse {
namespace {

namespace instrument = lowering::instrument;

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr int64_t kValuesInABuffer = int64_t{1} << 21;

// When a clamp begins and ends in one cell.
std::pair<double, double> WindowOf(const Clamp& clamp, size_t cell) {
  const double start = clamp.starts.empty() ? clamp.start : clamp.starts[cell];
  return {start, start + (clamp.durations.empty() ? clamp.duration
                                                  : clamp.durations[cell])};
}

int64_t SlotOf(const std::vector<double>& nodes, int64_t node) {
  return absl::c_find(nodes, static_cast<double>(node)) - nodes.begin();
}

void AddSlot(std::vector<double>& nodes, int64_t node) {
  if (SlotOf(nodes, node) == std::ssize(nodes)) {
    nodes.push_back(static_cast<double>(node));
  }
}

// The row of samples that acts at `time`, or null.
const double* SamplesAt(const Waveform& waveform, double time) {
  const double row = std::floor((time - waveform.start) / waveform.dt);
  const double first = row * static_cast<double>(waveform.columns);
  return first >= 0 && first < static_cast<double>(waveform.samples.size())
             ? &waveform.samples[static_cast<size_t>(first)]
             : nullptr;
}

}  // namespace

absl::Status PlaceSlots(Engine& engine, const std::string& name,
                        absl::Span<const double> nodes) {
  const std::string array = instrument::NodesOf(name);
  if (engine.Locate(array) == nodes) return absl::OkStatus();
  return engine.Replace(array, {std::ssize(nodes)}, nodes);
}

int64_t StepsInABuffer(int64_t steps, int64_t values_per_step) {
  return std::max<int64_t>(
      1, std::min(steps,
                  kValuesInABuffer / std::max<int64_t>(values_per_step, 1)));
}

void Protocol::Timeline::Rewind() {
  active.clear();
  switches.clear();
  for (size_t k = 0; k < clamps.size(); ++k) switches.emplace(-kNever, k);
}

double Protocol::Timeline::AdvanceTo(double time) {
  while (!switches.empty() && switches.begin()->first <= time) {
    const size_t k = switches.extract(switches.begin()).value().second;
    const Clamp& clamp = clamps[k];
    active.erase(k);
    double next = kNever;
    for (size_t cell = 0; cell < std::max<size_t>({1, clamp.starts.size(),
                                                   clamp.durations.size()});
         ++cell) {
      const auto [begin, end] = WindowOf(clamp, cell);
      if (time < end) next = std::min(next, time < begin ? begin : end);
      if (begin <= time && time < end) active.insert(k);
    }
    if (next != kNever) switches.emplace(next, k);
  }
  return switches.empty() ? kNever : switches.begin()->first;
}

absl::Status Protocol::Add(Clamp clamp, Timeline& timeline) {
  if (!std::isfinite(clamp.start) || !(clamp.duration >= 0) ||
      !AreFinite(clamp.starts) ||
      !absl::c_all_of(clamp.durations, [](double x) { return x >= 0; })) {
    return absl::InvalidArgumentError(
        "a clamp needs a finite start and a duration that is not negative");
  }
  const auto refuse_count = [&](const char* what, size_t count) {
    return absl::InvalidArgumentError(
        absl::StrCat("a clamp needs one ", what, ", or one for each of the ",
                     engine_.size(), " cells, not ", count));
  };
  const auto size = static_cast<size_t>(engine_.size());
  if (clamp.levels.size() != 1 && clamp.levels.size() != size) {
    return refuse_count("level", clamp.levels.size());
  }
  for (const auto& [what, times] : {std::pair("start", &clamp.starts),
                                    std::pair("duration", &clamp.durations)}) {
    if (!times->empty() && times->size() != size) {
      return refuse_count(what, times->size());
    }
  }
  if (!AreFinite(clamp.levels)) {
    return absl::InvalidArgumentError("a clamp's levels must be finite");
  }
  AddSlot(timeline.nodes, clamp.node);
  timeline.switches.emplace(-kNever, timeline.clamps.size());
  timeline.clamps.push_back(std::move(clamp));
  Invalidate();
  return absl::OkStatus();
}

absl::Status Protocol::AddWaveform(Waveform waveform) {
  if (!std::isfinite(waveform.start) || !std::isfinite(waveform.dt) ||
      !(waveform.dt > 0)) {
    return absl::InvalidArgumentError(
        "a waveform needs a finite start, and a finite dt above 0");
  }
  if ((waveform.columns != 1 && waveform.columns != engine_.size()) ||
      std::ssize(waveform.samples) % std::max<int64_t>(waveform.columns, 1) !=
          0) {
    return absl::InvalidArgumentError(
        absl::StrCat("a waveform needs a row for each time, with one column or "
                     "one for each of the ",
                     engine_.size(), " cells, not ", waveform.columns));
  }
  if (!AreFinite(waveform.samples)) {
    return absl::InvalidArgumentError("a waveform's samples must be finite");
  }
  Waves& waves = waveform.columns == 1 ? shared_waves_ : own_waves_;
  AddSlot(waves.nodes, waveform.node);
  waves.waveforms.push_back(std::move(waveform));
  return absl::OkStatus();
}

void Protocol::Clear() {
  currents_ = voltages_ = {};
  shared_waves_ = own_waves_ = {};
  Invalidate();
}

// Currents add up, and of voltages the last acts.
absl::Status Protocol::Fill(const Timeline& timeline, bool adds,
                            double midpoint) {
  const std::string name = adds ? instrument::kCurrent : instrument::kVoltage;
  std::vector<std::string> arrays = {name};
  if (!adds) arrays.emplace_back(instrument::kIsClamped);
  if (engine_.model().tile_width > 0) {
    MF_RETURN_IF_ERROR(PlaceSlots(engine_, name, timeline.nodes));
    for (const std::string& array : arrays) {
      MF_RETURN_IF_ERROR(engine_.Reshape(
          array,
          {engine_.tiles(), std::ssize(timeline.nodes), engine_.width()}));
    }
  }
  for (const std::string& array : arrays) std::ranges::fill(engine_[array], 0);
  const Buffer& buffer = engine_.buffer(name);
  absl::Span<double> levels = engine_[name];
  absl::Span<double> is_on = engine_[arrays.back()];
  for (const size_t k : timeline.active) {
    const Clamp& clamp = timeline.clamps[k];
    engine_.ForEachCell(buffer, SlotOf(timeline.nodes, clamp.node),
                        [&](int64_t cell, int64_t at) {
                          const auto [begin, end] = WindowOf(clamp, cell);
                          if (midpoint < begin || midpoint >= end) return;
                          if (!adds) is_on[at] = 1;
                          levels[at] =
                              (adds ? levels[at] : 0) +
                              clamp.levels[clamp.levels.size() == 1 ? 0 : cell];
                        });
  }
  return absl::OkStatus();
}

absl::StatusOr<double> Protocol::ApplyClamps(double midpoint) {
  if (midpoint >= valid_from_ && midpoint < valid_until_) return valid_until_;
  if (midpoint < valid_from_) {
    currents_.Rewind();
    voltages_.Rewind();
  }
  valid_from_ = valid_until_ = midpoint;
  const double next =
      std::min(currents_.AdvanceTo(midpoint), voltages_.AdvanceTo(midpoint));
  MF_RETURN_IF_ERROR(Fill(currents_, /*adds=*/true, midpoint));
  MF_RETURN_IF_ERROR(Fill(voltages_, /*adds=*/false, midpoint));
  return valid_until_ = next;
}

absl::StatusOr<int64_t> Protocol::ReserveWaves(int64_t steps) {
  const int64_t shared = std::ssize(shared_waves_.nodes);
  const int64_t own = std::ssize(own_waves_.nodes);
  steps = StepsInABuffer(
      steps, std::max(shared, own * engine_.tiles() * engine_.width()));
  MF_RETURN_IF_ERROR(
      PlaceSlots(engine_, instrument::kSharedWave, shared_waves_.nodes));
  MF_RETURN_IF_ERROR(
      PlaceSlots(engine_, instrument::kOwnWave, own_waves_.nodes));
  MF_RETURN_IF_ERROR(
      engine_.Reserve(instrument::kSharedWave, {steps, shared}, 0));
  MF_RETURN_IF_ERROR(
      engine_.Reserve(instrument::kOwnWave,
                      {engine_.tiles(), steps * own, engine_.width()}, 1));
  return steps;
}

void Protocol::ApplyWaves(absl::Span<const double> midpoints) {
  for (const Waves* waves : {&shared_waves_, &own_waves_}) {
    if (waves->nodes.empty()) continue;
    const bool is_shared = waves == &shared_waves_;
    const std::string name =
        is_shared ? instrument::kSharedWave : instrument::kOwnWave;
    const Buffer& buffer = engine_.buffer(name);
    const absl::Span<double> currents = engine_[name];
    for (int64_t row = 0;
         row < std::ssize(midpoints) * std::ssize(waves->nodes); ++row) {
      const auto for_each = [&](auto use) {
        is_shared ? use(0, row) : engine_.ForEachCell(buffer, row, use);
      };
      for_each([&](int64_t, int64_t at) { currents[at] = 0; });
      for (const Waveform& waveform : waves->waveforms) {
        const double* samples =
            SamplesAt(waveform, midpoints[row / std::ssize(waves->nodes)]);
        if (samples != nullptr && SlotOf(waves->nodes, waveform.node) ==
                                      row % std::ssize(waves->nodes)) {
          for_each(
              [&](int64_t cell, int64_t at) { currents[at] += samples[cell]; });
        }
      }
    }
  }
}

void TransferFields(Archive& archive, Clamp& clamp) {
  archive(clamp.start, clamp.duration, clamp.levels, clamp.starts,
          clamp.durations, clamp.node);
}

void TransferFields(Archive& archive, Waveform& waveform) {
  archive(waveform.start, waveform.dt, waveform.columns, waveform.samples,
          waveform.node);
}

void Protocol::Transfer(Archive& archive) {
  for (Timeline* timeline : {&currents_, &voltages_}) {
    archive(timeline->clamps, timeline->active, timeline->switches,
            timeline->nodes);
  }
  for (Waves* waves : {&shared_waves_, &own_waves_}) {
    archive(waves->waveforms, waves->nodes);
  }
  archive(valid_from_, valid_until_);
}

}  // namespace mechfuse
