// A live catalogue: one that Arbor loads from mechfuse's own Python module. It
// needs no compiler to exist, and compiles only what simulations use.
#ifndef MECHFUSE_MECHANISMS_ARBOR_LIVE_CATALOGUE_H_
#define MECHFUSE_MECHANISMS_ARBOR_LIVE_CATALOGUE_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/mechanisms/arbor/host/abi.h"

namespace mechfuse::arbor {

// Decides what StagedEntries gives next on this thread, and returns warnings.
// With no `groups` in the options, the catalogue fuses those that occur.
absl::StatusOr<std::vector<std::string>> StageCatalogue(
    absl::Span<const Mechanism> mechanisms, const CatalogueOptions& options);

// For the `get_catalogue` of that library. Arbor must then call each entry's
// functions once, in order.
absl::Span<const abi::Entry> StagedEntries();

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_LIVE_CATALOGUE_H_
