#include "mechfuse/mechanisms/population/protocol.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"

namespace mechfuse {

absl::Status Protocol::Add(Clamp clamp, std::vector<Clamp>& clamps) {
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
  clamps.push_back(std::move(clamp));
  Invalidate();
  return absl::OkStatus();
}

void Protocol::Clear() {
  currents_.clear();
  voltages_.clear();
  Invalidate();
}

double Protocol::Apply(double midpoint) {
  if (midpoint >= valid_from_ && midpoint < valid_until_) return valid_until_;
  valid_from_ = midpoint;
  valid_until_ = std::numeric_limits<double>::infinity();
  const auto is_on = [&](const Clamp& clamp) {
    const double end = clamp.start + clamp.duration;
    for (const double edge : {clamp.start, end}) {
      if (edge > midpoint) valid_until_ = std::min(valid_until_, edge);
    }
    return midpoint >= clamp.start && midpoint < end;
  };
  const auto level = [](const Clamp& clamp, size_t cell) {
    return clamp.levels[clamp.levels.size() == 1 ? 0 : cell];
  };

  const absl::Span<double> stimulus = engine_["stimulus"];
  std::fill(stimulus.begin(), stimulus.end(), 0);
  for (const Clamp& clamp : currents_) {
    if (!is_on(clamp)) continue;
    for (size_t c = 0; c < stimulus.size(); ++c) stimulus[c] += level(clamp, c);
  }
  const absl::Span<double> command = engine_["clamp"];
  engine_["clamped"][0] = 0;
  for (const Clamp& clamp : voltages_) {
    if (!is_on(clamp)) continue;
    engine_["clamped"][0] = 1;
    for (size_t c = 0; c < command.size(); ++c) command[c] = level(clamp, c);
  }
  return valid_until_;
}

}  // namespace mechfuse
