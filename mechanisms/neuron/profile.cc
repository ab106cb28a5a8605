#include "mechfuse/mechanisms/neuron/profile.h"

#include <algorithm>
#include <vector>

namespace mechfuse::nrn {
namespace {

// A prime, so as not to keep time with a script that does something every
// tenth step.
constexpr int kPeriod = 97;
constexpr size_t kKeptPasses = 128;
// A pass that takes this much longer than the median includes a pause of the
// script.
constexpr double kOutlier = 8;

}  // namespace

void Profile::Turn() {
  if (is_timing_) {
    current_.total =
        std::chrono::duration<double>(Clock::now() - start_).count();
    passes_.push_back(current_);
    if (passes_.size() > kKeptPasses) passes_.pop_front();
    // A short run has its figures too.
    countdown_ = std::min(kPeriod, static_cast<int>(2 * passes_.size()));
  } else {
    for (auto& [type, time] : current_.by_type) time = 0;
    start_ = Clock::now();
  }
  is_timing_ = !is_timing_;
}

void Profile::Interrupt() {
  is_timing_ = false;
  countdown_ = 2;
}

void Profile::Clear() {
  Interrupt();
  passes_.clear();
  current_ = {};
}

Profile::Times Profile::Means() const {
  if (passes_.empty()) return {};
  std::vector<double> totals;
  for (const Times& pass : passes_) totals.push_back(pass.total);
  std::sort(totals.begin(), totals.end());
  const double limit = kOutlier * totals[(totals.size() - 1) / 2];
  const auto count = static_cast<double>(
      std::upper_bound(totals.begin(), totals.end(), limit) - totals.begin());
  Times means;
  for (const Times& pass : passes_) {
    if (pass.total > limit) continue;
    means.total += pass.total / count;
    for (const auto& [type, time] : pass.by_type) {
      means.by_type[type] += time / count;
    }
  }
  return means;
}

}  // namespace mechfuse::nrn
