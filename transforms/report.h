// What the optimiser did, what it did not, and why.
#ifndef MECHFUSE_TRANSFORMS_REPORT_H_
#define MECHFUSE_TRANSFORMS_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/transforms/cost_model.h"
#include "mechfuse/transforms/decision.h"

namespace mechfuse {

enum class Outcome {
  kApplied,
  kRefused,   // Not proved legal.
  kDeclined,  // Legal, but the policy said no.
  kSkipped,   // Given up, to bound the optimiser's own work.
};

absl::string_view Name(Outcome outcome);

struct ReportEntry {
  std::string pass;
  Outcome outcome;
  std::optional<Reason> reason;  // Of a refusal, a skip or an objection.
  std::string message;
  std::vector<SourceLocation> locations;
};

struct PassRun {
  std::string pass;
  bool changed = false;
  double seconds = 0;
};

struct Report {
  Counts before;
  Counts after;
  // In order. What a pass did not apply is from its last run only.
  std::vector<ReportEntry> entries;
  std::vector<PassRun> runs;
};

// None of these holds a timing, so they are the same in every process.
// The counts, and a line for each pass.
std::string Summary(const Report& report);
// The counts, each change, and then the first few of each kind of plan that was
// not applied.
std::string ToString(const Report& report);
// The counts and every entry.
std::string ToJson(const Report& report);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_REPORT_H_
