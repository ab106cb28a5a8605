// The shape of a CUDA kernel's blocks, on which the generator and the launchers
// must agree. Built catalogues carry a copy, so it includes nothing of ours.
#ifndef MECHFUSE_CODEGEN_CUDA_TUNING_H_
#define MECHFUSE_CODEGEN_CUDA_TUNING_H_

#include <cstdint>

namespace mechfuse {

// The first two are also preprocessor parameters of the source.
struct CudaTuning {
  int block_size_x = 128;  // The most threads in a block.
  int tiling_factor = 1;   // The points of the last range for each thread.
  // Whether a small map may take smaller blocks, to occupy more of a GPU.
  bool may_shrink = false;

  // The blocks of full size that cover one range of `points`.
  int64_t BlocksFor(int64_t points) const {
    const int64_t per_block = int64_t{block_size_x} * tiling_factor;
    return (points + per_block - 1) / per_block;
  }
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_TUNING_H_
