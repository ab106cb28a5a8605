#include "mechfuse/graph/budget.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

struct Resource {
  Amount Work::* bound;
  std::optional<uint64_t> WorkLimits::* limit;
  const char* unit;
};

constexpr Resource kResources[] = {
    {&Work::visits, &WorkLimits::visits, "visits"},
    {&Work::workspace, &WorkLimits::workspace, "bytes of workspace"},
    {&Work::retained, &WorkLimits::retained, "bytes of retained storage"},
    {&Work::output, &WorkLimits::output, "units of output"}};

}  // namespace

Work operator+(const Work& first, const Work& second) {
  return {first.visits + second.visits,
          std::max(first.workspace, first.retained + second.workspace),
          first.retained + second.retained,
          std::max(first.output, second.output)};
}

Work operator*(Amount times, const Work& work) {
  if (times == 0) return {};
  return {times * work.visits,
          (times.value() - 1) * work.retained + work.workspace,
          times * work.retained, work.output};
}

Work Temporary(Work work) {
  work.retained = 0;
  return work;
}

absl::Status CheckBudget(absl::string_view step,
                         const std::optional<Work>& bound,
                         const WorkLimits& limits) {
  if (!limits.any()) return absl::OkStatus();
  if (!bound) {
    return absl::ResourceExhaustedError(absl::StrCat(
        step, " declares no bound on its work, so it cannot run under limits"));
  }
  for (const Resource& resource : kResources) {
    const uint64_t most = ((*bound).*resource.bound).value();
    const std::optional<uint64_t> limit = limits.*resource.limit;
    const bool is_saturated = most == Amount::kSaturated;
    if (limit && (most > *limit || is_saturated)) {
      return absl::ResourceExhaustedError(absl::StrCat(
          step, " may take ", is_saturated ? "more than " : "", most, " ",
          resource.unit, ", and the limit is ", *limit));
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
