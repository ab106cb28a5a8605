// The answer of a legality test: a plan, or the reason why there is none.
#ifndef MECHFUSE_TRANSFORMS_DECISION_H_
#define MECHFUSE_TRANSFORMS_DECISION_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse {

// Why a rewrite was not made. docs/optimiser.md has the outcome of each.
enum class Reason {
  kRace,             // Iterations would depend on each other.
  kDifferentRanges,  // The maps cover different points.
  kNodeBetween,      // Other work must run between the two.
  kBoundsChange,     // A range depends on what would be written inside it.
  kSumOrder,         // A shared sum would be reordered, in strict mode.
  kEdgeAssignment,   // A variable is set between two states.
  kLiveOutside,      // The data is needed beyond the place in question.
  kNotConstantSize,  // No local array can hold what an iteration touches.
  kSourceChanges,    // One side of a copy is used while the other is needed.
  kPartialCopy,      // A copy or its producer leaves elements out.
  kNothingToHoist,   // An objection: all work depends on the dimension.
  kOverBudget,       // The pass might exceed the caller's limits.
  kShape,            // The nodes do not have the form that the pass needs.
  kOpaqueCall,       // A call, or a container that it uses, would change.
  kScheduled,        // A range states its schedule, which would be lost.
  kWorkLimit,        // A limit that the pass sets on its own work.
  kTooLarge,         // An objection: too much data or repeated work.
  kSmallGain,        // An objection: too little is saved.
  kLeftToFusion,     // An objection: map fusion does this better.
};

// "race", "different-ranges" and so on.
absl::string_view Name(Reason reason);

struct Refusal {
  Reason reason;
  std::string message;  // In the user's terms: what was not done, and why.
  std::vector<SourceLocation> locations;
};

// A Plan has a member `proposal` (policy.h), and applying it cannot fail.
template <typename Plan>
using Decision = std::variant<Plan, Refusal>;

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_DECISION_H_
