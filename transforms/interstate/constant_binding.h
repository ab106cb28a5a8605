// Binds the arguments that the settings name to constants, for constant folding
// to use. They stay arguments, with the value as a fact that each call checks,
// so that no caller's value is ever ignored. Interstate; exact.
#ifndef MECHFUSE_TRANSFORMS_INTERSTATE_CONSTANT_BINDING_H_
#define MECHFUSE_TRANSFORMS_INTERSTATE_CONSTANT_BINDING_H_

#include "absl/status/statusor.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"

namespace mechfuse {

absl::StatusOr<bool> BindConstants(Graph& graph, PassContext& context);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_INTERSTATE_CONSTANT_BINDING_H_
