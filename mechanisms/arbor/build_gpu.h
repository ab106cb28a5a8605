// The GPU half of a built catalogue.
#ifndef MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_
#define MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/contents.h"

namespace mechfuse::arbor {

// A C++ file that holds the compiled kernels of each mechanism's set-up and of
// `steps`, and defines `GpuLibrary* MakeGpuLibrary(const Type* types)`.
absl::StatusOr<std::string> GpuLibrarySource(
    const Contents& contents, const std::vector<std::vector<int>>& steps,
    const CatalogueOptions& options);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_BUILD_GPU_H_
