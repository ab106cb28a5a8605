// Lowers and optimises the hooks of a mechanism or of a group, for Arbor.
#ifndef MECHFUSE_MECHANISMS_ARBOR_KERNEL_GRAPHS_H_
#define MECHFUSE_MECHANISMS_ARBOR_KERNEL_GRAPHS_H_

#include "mechfuse/mechanisms/arbor/host/library.h"
#include "mechfuse/mechanisms/fusion/kernel_graphs.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::arbor {

// See KernelSet. A set-up runs seldom, or on one instance at a time, so it is
// strict and scalar, which compiles several times sooner.
enum class KernelSetKind { kSetUp, kStep };

// Only a step follows `settings` and `disable`, which names passes to skip.
absl::StatusOr<fusion::KernelGraphs> OptimizeKernels(
    absl::Span<const Mechanism> members, KernelSetKind kind,
    const PassSettings& settings, const std::vector<std::string>& disable = {});

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_KERNEL_GRAPHS_H_
