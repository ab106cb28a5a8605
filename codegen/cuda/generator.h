// Graph to CUDA (docs/cuda.md), in two forms that share one emitter. In a
// program, each node of a state is a kernel, and the runtime follows the
// control flow. In the embedded form, the whole graph is one function for a
// host's own kernels to call.
#ifndef MECHFUSE_CODEGEN_CUDA_GENERATOR_H_
#define MECHFUSE_CODEGEN_CUDA_GENERATOR_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/cuda/tuning.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A map's kernel spreads the last of its `grid_ranges` over x, the one before
// over y, and all others over z. It is right for any grid, and for any block of
// up to `block_size_x` threads, so long as both are 1 along the axes that it
// does not use and whole teams lie along x. A tasklet's kernel is for one
// thread.
//
// Its parameters have 8 bytes each: a pointer to the error word; the begin and
// end of each range; a pointer for each of `data`; `symbols`; and a pointer for
// each of `workspace`.
struct CudaKernel {
  std::string name;
  const Node* node = nullptr;  // In the graph that was given.
  std::vector<DataId> data;
  std::vector<SymbolId> symbols;
  size_t parameter_count = 0;
  // Locals, each of which needs room for its elements for each team.
  std::vector<DataId> workspace;
  std::vector<size_t> grid_ranges;  // Positions among the node's ranges.
  int team = 1;                     // The threads for each point of the grid.
  // Each thread keeps partial sums or a workspace, so a small grid serves best.
  bool strides = false;
};

// Put before a CudaSource, this makes its kernels faster and promises two
// things: no array spans over kMaxCompactSpan elements, and each grid covers
// its map unless the kernel `strides`.
inline constexpr char kCompactPrefix[] = "#define MF_COMPACT true\n";
inline constexpr int64_t kMaxCompactSpan = int64_t{1} << 30;

struct CudaSource : GeneratedSource {
  std::vector<CudaKernel> kernels;
};

// A file with no includes, for a valid graph. The first bounds check that fails
// leaves its status in the error word, an int that starts at 0. From then on,
// kernels do nothing.
absl::StatusOr<CudaSource> GenerateCuda(const Graph& graph,
                                        const CudaTuning& tuning = {});

struct EmbeddedCuda {
  std::string text;
  // Set if iterations read an element to which others add. Then one thread must
  // take all the iterations that share an element, in a single call.
  bool needs_exclusive_elements = false;
};

// For files that hold several graphs, each in a namespace of its own after one
// CudaPrelude. Defines the device function `compute`, which takes the
// EmbeddedSlots and then the argument symbols, and checks no index.
//
// It runs the whole graph in the calling thread. Many threads may call it at
// once, each on a slice of the iterations: with n = 1, say, and with each array
// of that length moved to the thread's own element. Sums into array arguments
// that iterations share are atomic.
absl::StatusOr<EmbeddedCuda> GenerateEmbeddedCuda(const Graph& graph);

// Refuses values out of range. GenerateCuda does so itself.
absl::Status CheckTuning(const CudaTuning& tuning);

// The types and helper functions that generated CUDA uses.
std::string CudaPrelude(const CudaTuning& tuning = {});

// The flags on which the meaning of such text depends, for NVRTC or nvcc.
std::vector<std::string> CudaFlags();

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_GENERATOR_H_
