// A bound on the work of lowering (adr/0007).
//
// A file's syntax does not show how large inlining, differentiation and
// elimination will make it. But loading already lowers each mechanism alone,
// within fixed limits, and lowering it among others repeats that work. So
// loading takes a census of the result, from which the bound is computed.
#ifndef MECHFUSE_MECHANISMS_LOWERING_WORK_BOUNDS_H_
#define MECHFUSE_MECHANISMS_LOWERING_WORK_BOUNDS_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/budget.h"
#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse {

// Lowers `mechanism` alone, in the host-driven form, and sets its census.
absl::StatusOr<lowering::Model> LowerAndTakeCensus(
    Mechanism& mechanism, std::vector<Diagnostic>& diagnostics);

// For either form. Nothing if a mechanism has no census for these options.
std::optional<Work> WorkOfLowering(absl::Span<const Mechanism> mechanisms,
                                   const LowerOptions& options);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_LOWERING_WORK_BOUNDS_H_
