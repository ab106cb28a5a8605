#include "mechfuse/transforms/schedule.h"

#include <array>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/transforms/line_file.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

constexpr LineFormat kScheduleFormat{"schedule", "a schedule", 1};

struct Parameter {
  absl::string_view name;
  int Schedule::* member;
  int least;
  int most;
  int step = 1;
};

constexpr int kLarge = 1 << 20;
constexpr Parameter kParameters[] = {
    {"block_size_x", &Schedule::block_size_x, 0, 1024, 32},
    {"tiling_factor", &Schedule::tiling_factor, 1, 64},
    {"interleave", &Schedule::interleave, 0, 8},
    {"blocking_size", &Schedule::blocking_size, 0, kLarge},
    {"time_blocking", &Schedule::time_blocking, 0, 1},
    {"max_live_values", &Schedule::max_live_values, 0, kLarge},
    {"max_operations", &Schedule::max_operations, 0, kLarge},
};
constexpr absl::string_view kOriginKeys[] = {"graph", "mechanisms", "target",
                                             "machine"};

absl::Status ReadEntry(absl::string_view line, std::set<std::string>& seen,
                       Schedule& schedule) {
  const std::string key(line.substr(0, line.find_first_of(" \t")));
  const absl::string_view value =
      absl::StripAsciiWhitespace(line.substr(key.size()));
  if (!seen.insert(key).second) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", key, "' is given twice; remove one"));
  }
  if (absl::c_linear_search(kOriginKeys, key)) {
    schedule.origin[key] = std::string(value);
    return absl::OkStatus();
  }
  int64_t number = 0;
  if (!absl::SimpleAtoi(value, &number)) {
    return absl::InvalidArgumentError(
        "expected a parameter and a whole number, such as 'interleave 2'");
  }
  return SetParameter(key, number, schedule);
}

bool EnlargesMaps(const std::string& pass) {
  return absl::c_linear_search(
      std::array{MapFusion().name, ParallelMapFusion().name,
                 MapPromotion().name, RangeSplitting().name,
                 Recomputation().name},
      pass);
}

// Why the schedule rules the plan out; empty if it does not.
std::string Veto(const Schedule& schedule, const Proposal& proposal) {
  if (schedule.time_blocking == 0 && proposal.pass == TimeBlocking().name) {
    return "the schedule has no time blocking";
  }
  if (!EnlargesMaps(proposal.pass)) return "";
  const Cost& cost = proposal.after;
  if (schedule.max_live_values > 0 &&
      cost.live_values > schedule.max_live_values) {
    return absl::StrFormat("%.0f live values, and the schedule allows %d",
                           cost.live_values, schedule.max_live_values);
  }
  if (schedule.max_operations > 0 &&
      cost.operations > schedule.max_operations) {
    return absl::StrFormat("%.0f operations, and the schedule allows %d",
                           cost.operations, schedule.max_operations);
  }
  return "";
}

}  // namespace

std::map<std::string, int> ParametersOf(const Schedule& schedule) {
  std::map<std::string, int> values;
  for (const Parameter& parameter : kParameters) {
    values.emplace(parameter.name, schedule.*parameter.member);
  }
  return values;
}

absl::Status SetParameter(absl::string_view name, int64_t value,
                          Schedule& schedule) {
  std::vector<std::string> names;
  for (const auto& [known, member, least, most, step] : kParameters) {
    names.emplace_back(known);
    if (name != known) continue;
    if (value < least || value > most || value % step != 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          name, " must be ",
          step > 1 ? absl::StrCat("a multiple of ", step, " ") : "", "from ",
          least, " to ", most, ", not ", value));
    }
    schedule.*member = static_cast<int>(value);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "a schedule has no parameter '", name, "'; ",
      DidYouMean(name, names, "choose from " + absl::StrJoin(names, ", "))));
}

std::string ToString(const Schedule& schedule) {
  std::string text = kScheduleFormat.Heading() + "\n";
  for (const auto& [key, value] : schedule.origin) {
    absl::StrAppend(&text, key, " ", value, "\n");
  }
  for (const Parameter& parameter : kParameters) {
    absl::StrAppend(&text, parameter.name, " ", schedule.*parameter.member,
                    "\n");
  }
  return text;
}

absl::StatusOr<Schedule> ParseSchedule(absl::string_view text,
                                       absl::string_view file) {
  Schedule schedule;
  std::set<std::string> seen;
  MF_RETURN_IF_ERROR(ReadLines(
      kScheduleFormat, text, file,
      [&](absl::string_view line) { return ReadEntry(line, seen, schedule); }));
  return schedule;
}

PassSettings Scheduled(const Schedule& schedule, PassSettings settings) {
  if (settings.blocking_size == 0) {
    settings.blocking_size = schedule.blocking_size;
  }
  settings.policy = [schedule, policy = std::move(settings.policy)](
                        const Proposal& proposal) -> absl::StatusOr<Verdict> {
    std::string veto = Veto(schedule, proposal);
    if (veto.empty()) return policy(proposal);
    return Verdict{.accept = false, .reason = std::move(veto)};
  };
  return settings;
}

}  // namespace mechfuse
