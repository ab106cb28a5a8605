// A transformation as the runner sees it, and what the runner offers it.
#ifndef MECHFUSE_TRANSFORMS_PASS_H_
#define MECHFUSE_TRANSFORMS_PASS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/census.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/decision.h"
#include "mechfuse/transforms/policy.h"
#include "mechfuse/transforms/report.h"

namespace mechfuse {

// See docs/math-modes.md.
enum class MathMode {
  kStrict,  // Results keep their bits, but for sums that iterations share.
  kFast,    // Results may differ by rounding.
  kMixed,   // Likewise, and rates are computed in float32.
};

absl::string_view Name(MathMode math);
absl::StatusOr<MathMode> MathModeNamed(absl::string_view name);

struct PassSettings {
  Target target = Target::kCpu;
  MathMode math = MathMode::kFast;
  Policy policy = DefaultPolicy;
  // Symbols, scalars and whole arrays that every call will pass with this
  // value. The result refuses a call that does not.
  std::map<std::string, double> constants;
  // The iterator and block size for loop blocking; by default it chooses.
  std::string blocking_dimension;
  int64_t blocking_size = 0;
};

class PassContext {
 public:
  PassContext(absl::string_view pass, const PassSettings& settings,
              std::vector<ReportEntry>& entries)
      : pass_(pass), settings_(settings), entries_(entries) {}

  const PassSettings& settings() const { return settings_; }
  // Whether results may differ by rounding.
  bool fast() const { return settings_.math != MathMode::kStrict; }

  // Whether there is a plan and the policy accepts it, in which case the pass
  // must apply it. Reports every answer.
  template <typename Plan>
  bool Accepts(const Decision<Plan>& decision) {
    if (const auto* plan = std::get_if<Plan>(&decision)) {
      return Accepts(plan->proposal);
    }
    Refuse(std::get<Refusal>(decision));
    return false;
  }
  bool Accepts(const Proposal& proposal);
  // Reported as skipped, not refused, for kOverBudget and kWorkLimit.
  void Refuse(Refusal refusal);

  // The policy's rank, for choosing among rival plans. Reports nothing.
  double Rank(const Proposal& proposal) { return Ask(proposal).rank; }

  // Reports a clean-up, about which no policy is asked.
  void Note(std::string message, std::vector<SourceLocation> locations = {});

  // Whether a plan has been accepted, or a clean-up noted.
  bool changed() const { return changed_; }

  // The policy's first error; after it, everything is declined.
  const absl::Status& status() const { return status_; }

 private:
  Verdict Ask(Proposal proposal);

  std::string pass_;
  const PassSettings& settings_;
  std::vector<ReportEntry>& entries_;
  absl::Status status_;
  bool changed_ = false;
};

enum class PassKind {
  kIntrastate,  // Leaves the states and the control flow around them in place.
  kInterstate,
};

absl::string_view Name(PassKind kind);

struct Pass {
  std::string name;  // Letters, digits, '-' and '_'.
  PassKind kind;
  std::string summary;
  // Takes and leaves a valid graph, and returns whether it changed it. It keeps
  // each opaque call (Branch::callee), with the containers that the call uses.
  std::function<absl::StatusOr<bool>(Graph&, PassContext&)> run;
  // Bounds one run on a graph of this census, the policy's own work aside.
  // Without it the pass is refused under limits.
  std::function<Work(const Census&, const PassSettings&)> bound;
};

// The bound of a pass that does `analysis` and frees it, makes at most
// `entries` in the report, and leaves a graph within `after`.
Work WorkOfPass(const Work& analysis, Amount entries, const Census& after);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_PASS_H_
