#include "mechfuse/transforms/policy.h"

#include "absl/strings/str_format.h"

namespace mechfuse {
namespace {

std::string WhyDeclined(const Proposal& proposal, double before, double after) {
  const double budget = RegisterBudget(proposal.target);
  const double live = proposal.after.live_values;
  if (live > budget && live > proposal.before.live_values) {
    return absl::StrFormat("%.0f live values would spill, budget %.0f", live,
                           budget);
  }
  return absl::StrFormat("the cost per point would rise from %.4g to %.4g",
                         before, after);
}

}  // namespace

Verdict DefaultPolicy(const Proposal& proposal) {
  const double before = Time(proposal.before, proposal.target);
  const double after = Time(proposal.after, proposal.target);
  if (proposal.objection) {
    return {false, proposal.objection->message, before - after};
  }
  Verdict verdict{.accept = after <= before, .rank = before - after};
  if (!verdict.accept) verdict.reason = WhyDeclined(proposal, before, after);
  if (proposal.target == Target::kCuda && proposal.after.live_values > 0) {
    const auto [registers, warps] = OccupancyOf(proposal.after);
    absl::StrAppendFormat(&verdict.reason, "%sabout %d registers and %d warps",
                          verdict.accept ? "" : ", with ", registers, warps);
  }
  return verdict;
}

}  // namespace mechfuse
