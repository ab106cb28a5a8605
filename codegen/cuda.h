// Graph to CUDA (adr/0006).
#ifndef MECHFUSE_CODEGEN_CUDA_H_
#define MECHFUSE_CODEGEN_CUDA_H_

#include "absl/status/statusor.h"
#include "mechfuse/codegen/entry_point.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A file with no includes, for a valid graph. Each map of a state is a kernel
// that takes any one-dimensional grid of blocks of up to `block_size_x`
// threads, and each tasklet of a state is a kernel for one thread. A failed
// bounds check leaves its status in the word that is the kernel's first
// parameter.
//
// The control flow follows, for host compilers only:
//
//   template <typename Device>
//   int mechfuse_run(Device& device, void* const* data, const i64* symbols);
//
// `device.Launch(kernel, iterations, arguments...)` returns that word, and
// `device.Read(pointer)` an element of device memory.
absl::StatusOr<GeneratedSource> GenerateCuda(const Graph& graph);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_H_
