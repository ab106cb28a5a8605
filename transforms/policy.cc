#include "mechfuse/transforms/policy.h"

#include "absl/strings/str_format.h"

namespace mechfuse {

Verdict DefaultPolicy(const Proposal& proposal) {
  const double before = Time(proposal.before, proposal.target);
  const double after = Time(proposal.after, proposal.target);
  Verdict verdict{.accept = after <= before, .rank = before - after};
  if (verdict.accept) return verdict;
  const double budget = RegisterBudget(proposal.target);
  const double live = proposal.after.live_values;
  verdict.reason =
      live > budget && live > proposal.before.live_values
          ? absl::StrFormat("%.0f live values would spill, budget %.0f", live,
                            budget)
          : absl::StrFormat("the cost per point would rise from %.4g to %.4g",
                            before, after);
  return verdict;
}

}  // namespace mechfuse
