// The GPU half of a built catalogue.
#ifndef MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_
#define MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/contents.h"

namespace mechfuse::arbor {

// C++ to follow host/gpu/gpu_built_library.h. It holds the compiled kernels of
// each mechanism's set-up and of `steps`, and defines
// `GpuLibrary* MakeGpuLibrary(const Type* types)`.
absl::StatusOr<std::string> GpuLibrarySource(
    const Contents& contents, const std::vector<std::vector<int>>& steps,
    const CatalogueOptions& options);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_
