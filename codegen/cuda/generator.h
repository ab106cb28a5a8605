// Graph to CUDA (adr/0009). Each node of a state becomes a kernel; whoever
// launches them follows the graph's control flow.
#ifndef MECHFUSE_CODEGEN_CUDA_GENERATOR_H_
#define MECHFUSE_CODEGEN_CUDA_GENERATOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// The defaults of the preprocessor parameters of the same names.
struct CudaTuning {
  int block_size_x = 128;  // The most threads in a block.
  int tiling_factor = 1;   // The points of the last range for each thread.
};

// A map's kernel spreads its last range over x, the one before over y, and all
// others over z. It is right for any grid, and for any block of up to
// `block_size_x` threads, so long as both are 1 along the axes that it does not
// use. A tasklet's kernel is for one thread.
//
// Its parameters have 8 bytes each: the error word, if the file has one; the
// begin and end of each range; a pointer for each of `data`; and `symbols`.
struct CudaKernel {
  std::string name;
  const Node* node = nullptr;  // In the graph that was given.
  std::vector<DataId> data;
  std::vector<SymbolId> symbols;
  size_t parameter_count = 0;
  // Each thread keeps a partial sum, so a small grid serves it best.
  bool reduces = false;
};

struct CudaSource : GeneratedSource {
  std::vector<CudaKernel> kernels;
};

// A file with no includes, for a valid graph. The first bounds check that fails
// leaves its status in the error word, an int that starts at 0. From then on,
// kernels do nothing.
absl::StatusOr<CudaSource> GenerateCuda(const Graph& graph,
                                        const CudaTuning& tuning = {});

std::string CudaPrelude(const CudaTuning& tuning = {});

// The flags on which the meaning of such text depends, for NVRTC or nvcc.
std::vector<std::string> CudaFlags();

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_GENERATOR_H_
