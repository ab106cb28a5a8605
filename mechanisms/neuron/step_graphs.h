// Lowers the time step of mechanisms to kernels over NEURON's arrays. As
// everywhere, lowering is naive: each member of a group has its own maps, and
// the passes fuse them.
#ifndef MECHFUSE_MECHANISMS_NEURON_STEP_GRAPHS_H_
#define MECHFUSE_MECHANISMS_NEURON_STEP_GRAPHS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/fusion/kernel_graphs.h"
#include "mechfuse/mechanisms/neuron/step_source.h"

namespace mechfuse::nrn {

// The hooks that a group's kernels stand for. Its members keep their own
// kernels for the others.
bool IsFused(Hook hook, bool is_variable_step);

// For one mechanism, or for several density mechanisms that share their nodes.
// What cannot give NEURON's numbers is an absl::UnimplementedError.
absl::StatusOr<fusion::KernelGraphs> OptimizeStep(
    absl::Span<const Ingredient> members, const PassSettings& settings,
    const std::vector<std::string>& disable = {});

// The one hook of every ion: it clears the sums, and applies Nernst's equation.
absl::StatusOr<fusion::KernelGraphs> OptimizeIon(const PassSettings& settings);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_STEP_GRAPHS_H_
