#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/generator.h"

namespace mechfuse {
namespace {

constexpr absl::string_view kDeviceFunctions = R"(
namespace mf {

// The number of points in a box. It saturates, as no run gets that far.
MF_FUNCTION u64 times(u64 a, u64 b) {
  return a != 0 && b > ~0UL / a ? ~0UL : a * b;
}

// Where a thread starts along each axis, and how far the grid reaches.
__device__ inline u64 x_start() {
  return u64(blockIdx.x) * (blockDim.x * tiling_factor) + threadIdx.x;
}
__device__ inline u64 y_start() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline u64 z_start() { return blockIdx.z * blockDim.z + threadIdx.z; }
__device__ inline u64 x_reach() {
  return u64(gridDim.x) * (blockDim.x * tiling_factor);
}
__device__ inline u64 y_reach() { return gridDim.y * blockDim.y; }
__device__ inline u64 z_reach() { return gridDim.z * blockDim.z; }

__device__ inline void fail(int* error, int status) {
  atomicCAS(error, 0, status);
}

__device__ inline void atomic_add(double* sum, double a) { atomicAdd(sum, a); }
__device__ inline void atomic_add(float* sum, float a) { atomicAdd(sum, a); }
__device__ inline void atomic_add(i32* sum, i64 a) {
  atomicAdd(reinterpret_cast<unsigned*>(sum), unsigned(a));
}
__device__ inline void atomic_add(i64* sum, i64 a) {
  using Word = unsigned long long;
  atomicAdd(reinterpret_cast<Word*>(sum), Word(a));
}

MF_FUNCTION double add(double a, double b) { return a + b; }
MF_FUNCTION float add(float a, float b) { return a + b; }

// As atomic_add, but neighbouring lanes with one target first add among
// themselves. It is right for any targets, and for whichever lanes of the warp
// happen to arrive together.
template <typename Stored, typename T>
__device__ inline void warp_add(Stored* sum, T a) {
  const unsigned active = __activemask();
  const int lane =
      (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
  const unsigned below = active & ((1u << lane) - 1);
  const unsigned above = active & ~below & ~(1u << lane);

  // Each lane links to the next of its run, and the last to itself.
  const u64 target = reinterpret_cast<u64>(sum);
  int next = above != 0 ? __ffs(above) - 1 : lane;
  if (__shfl_sync(active, target, next) != target) next = lane;
  const unsigned linked = __ballot_sync(active, next != lane);

  // Each round doubles the part of its run that a lane has summed.
  for (unsigned open = linked; open != 0;
       open = __ballot_sync(active, next != lane)) {
    const T further = __shfl_sync(active, a, next);
    const int after = __shfl_sync(active, next, next);
    if (next != lane) {
      a = add(a, further);
      next = after == next ? lane : after;
    }
  }
  const bool follows = below != 0 && ((linked >> (31 - __clz(below))) & 1) != 0;
  if (!follows) atomic_add(sum, a);
}

}  // namespace mf
)";

std::string Parameter(absl::string_view name, int value) {
  return absl::StrCat("#ifndef ", name, "\n#define ", name, " ", value,
                      "\n#endif\n");
}

}  // namespace

std::string CudaPrelude(const CudaTuning& tuning) {
  return absl::StrCat("// Compile with ", absl::StrJoin(CudaFlags(), " "),
                      "\n\n", Parameter("block_size_x", tuning.block_size_x),
                      Parameter("tiling_factor", tuning.tiling_factor),
                      ScalarPrelude(Target::kCuda), kDeviceFunctions);
}

std::vector<std::string> CudaFlags() { return {"--std=c++17", "--fmad=false"}; }

}  // namespace mechfuse
