// Runs a kernel's threads, one warp at a time.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_GRID_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_GRID_H_

#include <cstdint>

#include "kernel_abi.h"

namespace cuda_double {

// Returns the number of atomic additions. What CUDA leaves undefined in a warp,
// such as a shuffle from a lane outside the mask, ends the process. For one
// caller at a time.
int64_t RunGrid(const Kernel& kernel, Dim3 grid, Dim3 block,
                void* const* arguments);

}  // namespace cuda_double

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_GRID_H_
