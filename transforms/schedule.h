// A schedule: the choices that change a program's speed and not its meaning,
// as `mechfuse tune` finds and saves them (docs/tuning.md).
//
//   MF_ASSIGN_OR_RETURN(const Schedule schedule, ParseSchedule(text, file));
//   options.settings = Scheduled(schedule, options.settings);
//   Compile(best.graph, CompileOptionsFor(schedule));
#ifndef MECHFUSE_TRANSFORMS_SCHEDULE_H_
#define MECHFUSE_TRANSFORMS_SCHEDULE_H_

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

struct PassSettings;

// A 0 leaves the choice to mechfuse, save where it says otherwise.
struct Schedule {
  // As in CompileOptions.
  int block_size_x = 0;
  int tiling_factor = 1;
  int interleave = 0;
  int blocking_size = 0;  // As in PassSettings.
  int time_blocking = 1;  // With 0, time loops stay outside their maps.
  // Caps on the Cost of a map that fusion makes.
  int max_live_values = 0;
  int max_operations = 0;
  // What it was tuned for. The keys are "graph", "mechanisms", "target" and
  // "machine".
  // Nothing depends on it: every schedule is legal for every graph.
  std::map<std::string, std::string> origin;
};

std::map<std::string, int> ParametersOf(const Schedule& schedule);
// Refuses an unknown name, and a value out of its range.
absl::Status SetParameter(absl::string_view name, int64_t value,
                          Schedule& schedule);

// The text of a schedule's file. `file` is the name that messages cite.
std::string ToString(const Schedule& schedule);
absl::StatusOr<Schedule> ParseSchedule(absl::string_view text,
                                       absl::string_view file);

// `settings`, whose policy is then asked only about what the schedule allows.
// A blocking size in `settings` stays.
PassSettings Scheduled(const Schedule& schedule, PassSettings settings);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_SCHEDULE_H_
