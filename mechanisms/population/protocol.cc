#include "mechfuse/mechanisms/population/protocol.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace mechfuse {

void Protocol::Timeline::Rewind() {
  active.clear();
  switches.clear();
  for (size_t k = 0; k < clamps.size(); ++k) {
    switches.emplace(clamps[k].start, k);
  }
}

double Protocol::Timeline::AdvanceTo(double time) {
  while (!switches.empty() && switches.begin()->first <= time) {
    const size_t k = switches.extract(switches.begin()).value().second;
    if (const double end = clamps[k].start + clamps[k].duration; time < end) {
      active.insert(k);
      switches.emplace(end, k);
    } else {
      active.erase(k);
    }
  }
  return switches.empty() ? std::numeric_limits<double>::infinity()
                          : switches.begin()->first;
}

absl::Status Protocol::Add(Clamp clamp, Timeline& timeline) {
  if (!std::isfinite(clamp.start) || !(clamp.duration >= 0)) {
    return absl::InvalidArgumentError(
        "a clamp needs a finite start and a duration that is not negative");
  }
  const auto count = static_cast<int64_t>(clamp.levels.size());
  if (count != 1 && count != engine_.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("a clamp needs one level, or one for each of the ",
                     engine_.size(), " cells, not ", count));
  }
  if (!std::all_of(clamp.levels.begin(), clamp.levels.end(),
                   [](double level) { return std::isfinite(level); })) {
    return absl::InvalidArgumentError("a clamp's levels must be finite");
  }
  timeline.switches.emplace(clamp.start, timeline.clamps.size());
  timeline.clamps.push_back(std::move(clamp));
  Invalidate();
  return absl::OkStatus();
}

void Protocol::Clear() {
  currents_ = {};
  voltages_ = {};
  Invalidate();
}

double Protocol::Apply(double midpoint) {
  if (midpoint >= valid_from_ && midpoint < valid_until_) return valid_until_;
  if (midpoint < valid_from_) {
    currents_.Rewind();
    voltages_.Rewind();
  }
  valid_from_ = midpoint;
  valid_until_ =
      std::min(currents_.AdvanceTo(midpoint), voltages_.AdvanceTo(midpoint));
  const auto level = [](const Clamp& clamp, size_t cell) {
    return clamp.levels[clamp.levels.size() == 1 ? 0 : cell];
  };

  const absl::Span<double> stimulus = engine_["stimulus"];
  std::fill(stimulus.begin(), stimulus.end(), 0);
  for (const size_t k : currents_.active) {
    const Clamp& clamp = currents_.clamps[k];
    for (size_t c = 0; c < stimulus.size(); ++c) stimulus[c] += level(clamp, c);
  }
  const absl::Span<double> command = engine_["clamp"];
  engine_["clamped"][0] = 0;
  if (!voltages_.active.empty()) {
    const Clamp& clamp = voltages_.clamps[*voltages_.active.rbegin()];
    engine_["clamped"][0] = 1;
    for (size_t c = 0; c < command.size(); ++c) command[c] = level(clamp, c);
  }
  return valid_until_;
}

void TransferFields(Archive& archive, Clamp& clamp) {
  archive(clamp.start, clamp.duration, clamp.levels);
}

void Protocol::Transfer(Archive& archive) {
  for (Timeline* timeline : {&currents_, &voltages_}) {
    archive(timeline->clamps, timeline->active, timeline->switches);
  }
  archive(valid_from_, valid_until_);
}

}  // namespace mechfuse
