// Work budgets (adr/0007). Before a step such as a pass starts, it computes a
// bound on its own work from a Census of its input. The caller's limits then
// admit or refuse it.
#ifndef MECHFUSE_GRAPH_BUDGET_H_
#define MECHFUSE_GRAPH_BUDGET_H_

#include <compare>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

// A number whose arithmetic saturates. One that has done so exceeds any limit.
class Amount {
 public:
  static constexpr uint64_t kSaturated = std::numeric_limits<uint64_t>::max();

  // NOLINTNEXTLINE(google-explicit-constructor): bounds read as formulas.
  constexpr Amount(uint64_t value = 0) : value_(value) {}

  constexpr uint64_t value() const { return value_; }

  friend constexpr Amount operator+(Amount a, Amount b) {
    return b.value_ > kSaturated - a.value_ ? kSaturated : a.value_ + b.value_;
  }
  friend constexpr Amount operator*(Amount a, Amount b) {
    return a.value_ != 0 && b.value_ > kSaturated / a.value_
               ? kSaturated
               : a.value_ * b.value_;
  }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  friend constexpr auto operator<=>(Amount, Amount) = default;

 private:
  uint64_t value_;
};

// The most that a vector or a hash table of `count` items holds at any moment:
// when it doubles, it has its old memory and its new.
template <typename Item>
constexpr Amount BytesFor(Amount count) {
  return 4 * (sizeof(Item) + 1) * (count + 4);
}

struct Work {
  Amount visits;     // See visits.h.
  Amount workspace;  // The most heap bytes held at once, beyond the input's.
  Amount retained;   // Those of them that are still held at the end.
  Amount output;     // Census::size() of a graph, or the bytes of source code.
};

// The work of `first` and then `second`, during which what `first` retains is
// still held.
Work operator+(const Work& first, const Work& second);

// `work` so many times over, one after another.
Work operator*(Amount times, const Work& work);

// `work`, whose results are then freed.
Work Temporary(Work work);

// Limits on the fields of Work. Each step is held to them alone; the steps'
// work is not added up.
struct WorkLimits {
  std::optional<uint64_t> visits;
  std::optional<uint64_t> workspace;
  std::optional<uint64_t> retained;
  std::optional<uint64_t> output;

  bool any() const { return visits || workspace || retained || output; }
};

// An absl::ResourceExhaustedError that names `step`, its bound and the limit,
// if the bound exceeds a limit or if there are limits and no bound.
absl::Status CheckBudget(absl::string_view step,
                         const std::optional<Work>& bound,
                         const WorkLimits& limits);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_BUDGET_H_
