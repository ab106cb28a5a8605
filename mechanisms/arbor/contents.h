// The mechanisms and groups of a catalogue, once the options have been checked.
#ifndef MECHFUSE_MECHANISMS_ARBOR_CONTENTS_H_
#define MECHFUSE_MECHANISMS_ARBOR_CONTENTS_H_

#include <optional>
#include <vector>

#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/mechanisms/arbor/description.h"

namespace mechfuse::arbor {

struct Contents {
  std::vector<Mechanism> mechanisms;  // Sorted by name.
  std::vector<Description> descriptions;
  // Positions in those, ascending, of two or more members.
  std::optional<std::vector<std::vector<int>>> groups;

  std::vector<Mechanism> MembersOf(const std::vector<int>& group) const;
};

// Fails with the errors of all mechanisms, or for a group that cannot be fused.
absl::StatusOr<Contents> GatherContents(absl::Span<const Mechanism> mechanisms,
                                        const CatalogueOptions& options);

// The target for which the schedule was tuned; empty if it does not say.
std::string TunedTarget(const CatalogueOptions& options);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_CONTENTS_H_
