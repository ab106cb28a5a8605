#include "mechfuse/transforms/decision.h"

namespace mechfuse {

absl::string_view Name(Reason reason) {
  // clang-format off
  switch (reason) {
    case Reason::kRace: return "race";
    case Reason::kDifferentRanges: return "different-ranges";
    case Reason::kNodeBetween: return "node-between";
    case Reason::kBoundsChange: return "bounds-change";
    case Reason::kSumOrder: return "sum-order";
    case Reason::kEdgeAssignment: return "edge-assignment";
    case Reason::kLiveOutside: return "live-outside";
    case Reason::kNotConstantSize: return "not-constant-size";
    case Reason::kSourceChanges: return "source-changes";
    case Reason::kPartialCopy: return "partial-copy";
    case Reason::kNothingToHoist: return "nothing-to-hoist";
    case Reason::kOverBudget: return "over-budget";
    case Reason::kOpaqueCall: return "opaque-call";
    case Reason::kScheduled: return "scheduled";
    case Reason::kWorkLimit: return "work-limit";
    case Reason::kTooLarge: return "too-large";
    case Reason::kSmallGain: return "small-gain";
    case Reason::kLeftToFusion: return "left-to-fusion";
    case Reason::kShape: break;
  }
  // clang-format on
  return "shape";
}

}  // namespace mechfuse
