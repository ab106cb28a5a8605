// Profit, apart from legality: a policy takes, declines or ranks plans that a
// pass has proved legal. It is never asked about any other.
#ifndef MECHFUSE_TRANSFORMS_POLICY_H_
#define MECHFUSE_TRANSFORMS_POLICY_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/cost_model.h"
#include "mechfuse/transforms/decision.h"

namespace mechfuse {

// A pass's rule of thumb against its own plan, for a loss that the costs do not
// show.
struct Objection {
  Reason reason;
  std::string message;
};

struct Proposal {
  std::string description;  // "fuse map hh.current into map pas.current".
  std::vector<SourceLocation> locations;
  Cost before;
  Cost after;
  std::string pass;  // These two are filled in for the pass.
  Target target = Target::kCpu;
  std::optional<Objection> objection;
};

struct Verdict {
  bool accept = true;
  std::string reason;  // For the report.
  double rank = 0;     // Of rival plans, the highest is tried first.
};

// May be asked about one plan several times. An error ends the optimisation.
using Policy = std::function<absl::StatusOr<Verdict>(const Proposal&)>;

// Accepts what has no objection and is no slower by the cost model, and ranks
// by the time saved.
Verdict DefaultPolicy(const Proposal& proposal);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_POLICY_H_
