// Writes the body of a program's kernel: the loops over the grid, the teams of
// lanes, and the addresses of elements.
#ifndef MECHFUSE_CODEGEN_CUDA_KERNEL_BODY_H_
#define MECHFUSE_CODEGEN_CUDA_KERNEL_BODY_H_

#include "mechfuse/codegen/common/kernel_signature.h"
#include "mechfuse/codegen/cuda/kernel_plan.h"

namespace mechfuse {

// For a node of a state, inside the ranges of `scope`. Returns whether each
// thread should take many points, to share its partial sums or its workspace.
bool WriteKernelBody(SourceFile& file, CodeWriter& out, const Node& node,
                     const Scope& scope, const KernelSignature& signature,
                     const KernelPlan& plan);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_KERNEL_BODY_H_
