#include "mechfuse/transforms/pass.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

std::vector<SourceLocation> Known(std::vector<SourceLocation> locations) {
  std::erase_if(locations, [](const SourceLocation& location) {
    return !location.known();
  });
  return locations;
}

}  // namespace

absl::string_view Name(MathMode math) {
  if (math == MathMode::kMixed) return "mixed";
  return math == MathMode::kStrict ? "strict" : "fast";
}

absl::StatusOr<MathMode> MathModeNamed(absl::string_view name) {
  for (const MathMode math :
       {MathMode::kStrict, MathMode::kFast, MathMode::kMixed}) {
    if (Name(math) == name) return math;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("math mode '", name,
                   "' is not available; use 'fast', 'strict' or 'mixed'"));
}

absl::string_view Name(PassKind kind) {
  return kind == PassKind::kIntrastate ? "intrastate" : "interstate";
}

bool PassContext::Accepts(const Proposal& proposal) {
  const Verdict verdict = Ask(proposal);
  ReportEntry entry{pass_, Outcome::kApplied, std::nullopt,
                    proposal.description, Known(proposal.locations)};
  if (!verdict.reason.empty()) entry.message += ": " + verdict.reason;
  if (!verdict.accept) {
    entry.outcome = Outcome::kDeclined;
    if (proposal.objection) entry.reason = proposal.objection->reason;
  }
  entries_.push_back(std::move(entry));
  changed_ |= verdict.accept;
  return verdict.accept;
}

void PassContext::Refuse(Refusal refusal) {
  const bool is_limit = refusal.reason == Reason::kOverBudget ||
                        refusal.reason == Reason::kWorkLimit;
  entries_.push_back({pass_, is_limit ? Outcome::kSkipped : Outcome::kRefused,
                      refusal.reason, std::move(refusal.message),
                      Known(std::move(refusal.locations))});
}

void PassContext::Note(std::string message,
                       std::vector<SourceLocation> locations) {
  entries_.push_back({pass_, Outcome::kApplied, std::nullopt,
                      std::move(message), Known(std::move(locations))});
  changed_ = true;
}

Verdict PassContext::Ask(Proposal proposal) {
  if (!status_.ok()) return {.accept = false};
  proposal.locations = Known(std::move(proposal.locations));
  proposal.pass = pass_;
  proposal.target = settings_.target;
  absl::StatusOr<Verdict> verdict =
      settings_.policy ? settings_.policy(proposal) : DefaultPolicy(proposal);
  if (verdict.ok() && std::isnan(verdict->rank)) {
    verdict = absl::InvalidArgumentError("the policy gave a rank of NaN");
  }
  if (verdict.ok()) return *std::move(verdict);
  status_ = verdict.status();
  return {.accept = false};
}

}  // namespace mechfuse
