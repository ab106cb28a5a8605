// The answer of a legality test: a plan, or the reason why there is none.
#ifndef MECHFUSE_TRANSFORMS_DECISION_H_
#define MECHFUSE_TRANSFORMS_DECISION_H_

#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse {

enum class Reason {
  kRace,             // Iterations would depend on each other.
  kDifferentRanges,  // The maps cover different points.
  kNodeBetween,      // Other work must run between the two.
  kBoundsChange,     // A range depends on what would be written inside it.
  kSumOrder,         // A shared sum would be reordered, in strict mode.
  kEdgeAssignment,   // A variable is set between two states.
  kLiveOutside,      // The data is needed beyond the place in question.
  kNotConstantSize,  // An iteration touches too much for registers.
  kSourceChanges,    // One side of a copy is used while the other is needed.
  kPartialCopy,      // A copy or its producer leaves elements out.
  kNothingToHoist,   // All work depends on the dimension.
  kOverBudget,       // The pass might exceed the caller's limits.
  kShape,            // The nodes do not have the form that the pass needs.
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
