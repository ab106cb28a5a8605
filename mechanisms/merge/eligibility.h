// Finds the reasons against a merge that show in the members' texts, before
// they are lowered.
#ifndef MECHFUSE_MECHANISMS_MERGE_ELIGIBILITY_H_
#define MECHFUSE_MECHANISMS_MERGE_ELIGIBILITY_H_

#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::merge {

// "cannot merge 'name': reason", with the source line.
Diagnostic Refusal(const Mechanism& member, const SourceLocation& location,
                   absl::string_view reason, absl::string_view hint = "");

// The errors and warnings for merging `members` into a file for `simulator`.
std::vector<Diagnostic> JudgeMembers(absl::Span<const Mechanism> members,
                                     Semantics simulator);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_ELIGIBILITY_H_
