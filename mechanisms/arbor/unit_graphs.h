// Lowers and optimises the hooks of a mechanism or of a group, for Arbor.
#ifndef MECHFUSE_MECHANISMS_ARBOR_UNIT_GRAPHS_H_
#define MECHFUSE_MECHANISMS_ARBOR_UNIT_GRAPHS_H_

#include "mechfuse/mechanisms/arbor/host/kernel.h"
#include "mechfuse/mechanisms/fusion/unit_graphs.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::arbor {

// See Unit. A set-up runs seldom, or on one instance at a time, so it is strict
// and scalar, which compiles several times sooner.
enum class UnitKind { kSetUp, kStep };

absl::StatusOr<fusion::UnitGraphs> OptimizeUnit(
    absl::Span<const Mechanism> members, UnitKind kind,
    const PassSettings& settings);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_UNIT_GRAPHS_H_
