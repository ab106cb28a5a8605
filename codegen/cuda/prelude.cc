#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/codegen/simd/coefficients.h"

namespace mechfuse {
namespace {

constexpr absl::string_view kDeviceFunctions = R"(
namespace mf {

// The number of points in a box. It saturates, as no run gets that far.
MF_FUNCTION u64 times(u64 a, u64 b) {
  return a != 0 && b > ~0UL / a ? ~0UL : a * b;
}

// Where a thread starts along each axis, and how far the grid reaches.
__device__ inline u64 x_start(unsigned team = 1) {
  return u64(blockIdx.x) * (blockDim.x / team * tiling_factor) + threadIdx.x / team;
}
__device__ inline u64 y_start() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ inline u64 z_start() { return blockIdx.z * blockDim.z + threadIdx.z; }
__device__ inline u64 x_reach(unsigned team = 1) {
  return u64(gridDim.x) * (blockDim.x / team * tiling_factor);
}
__device__ inline u64 y_reach() { return gridDim.y * blockDim.y; }
__device__ inline u64 z_reach() { return gridDim.z * blockDim.z; }

__device__ inline unsigned thread_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ inline u64 threads() {
  return u64(gridDim.x) * gridDim.y * gridDim.z * (blockDim.x * blockDim.y * blockDim.z);
}
__device__ inline u64 thread() {
  const u64 block = blockIdx.x + gridDim.x * (blockIdx.y + u64(gridDim.y) * blockIdx.z);
  return block * (blockDim.x * blockDim.y * blockDim.z) + thread_in_block();
}

// An element's offset from its array's start, in 32 bits if all arrays allow.
MF_FUNCTION i64 offset(i64 a) { return MF_COMPACT ? i32(a) : a; }

__device__ inline void fail(int* error, int status) {
  atomicCAS(error, 0, status);
}

MF_FUNCTION double add(double a, double b) { return a + b; }
MF_FUNCTION float add(float a, float b) { return a + b; }
MF_FUNCTION double mul(double a, double b) { return a * b; }
MF_FUNCTION float mul(float a, float b) { return a * b; }
#define MF_REDUCTION(name)                                                      \
  struct by_##name {                                                            \
    template <typename T>                                                       \
    __device__ T operator()(T a, T b) const { return name(a, b); }              \
  };
MF_REDUCTION(add) MF_REDUCTION(mul) MF_REDUCTION(minimum) MF_REDUCTION(maximum)

// Combines `a` into an element that other threads combine into too.
using Word = unsigned long long;
__device__ inline void atomic(double* sum, double a, by_add) { atomicAdd(sum, a); }
__device__ inline void atomic(float* sum, float a, by_add) { atomicAdd(sum, a); }
__device__ inline void atomic(i32* sum, i64 a, by_add) {
  atomicAdd(reinterpret_cast<unsigned*>(sum), unsigned(a));
}
__device__ inline void atomic(i64* sum, i64 a, by_add) {
  atomicAdd(reinterpret_cast<Word*>(sum), Word(a));
}
template <int kBytes> struct BitsOf { using Type = Word; };
template <> struct BitsOf<4> { using Type = unsigned; };
template <typename Stored, typename T, typename Combine>
__device__ inline void atomic(Stored* result, T a, Combine combine) {
  using Bits = typename BitsOf<sizeof(Stored)>::Type;
  union { Stored value; Bits bits; } seen{*result}, wanted;
  while (true) {
    wanted.value = Stored(combine(T(seen.value), a));
    const Bits expected = seen.bits;
    seen.bits = atomicCAS(reinterpret_cast<Bits*>(result), expected, wanted.bits);
    if (seen.bits == expected) return;
  }
}

// The neighbouring lanes of a warp that take one point of the grid together.
template <int kLanes>
struct Team {
  __device__ void sync() const { __syncwarp(mask); }
  __device__ bool any(bool holds) const { return __ballot_sync(mask, holds) != 0; }
  // Gives all lanes the same bits.
  template <typename T, typename Combine>
  __device__ T combine(T a, Combine with) const {
    for (int step = kLanes / 2; step > 0; step /= 2) {
      a = with(a, __shfl_sync(mask, a, first + (lane ^ step)));
    }
    return a;
  }
  const unsigned lane = threadIdx.x % kLanes;
  const unsigned first = kLanes == 32 ? 0 : thread_in_block() % 32 - lane;
  const unsigned mask = ~0u >> (32 - kLanes) << first;
};

// As atomic, but neighbouring lanes with one target first combine among
// themselves. It is right for any targets, and for whichever lanes of the warp
// happen to arrive together.
template <typename Stored, typename T, typename Combine>
__device__ inline void warp_atomic(Stored* sum, T a, Combine combine) {
  const unsigned active = __activemask();
  const int lane = thread_in_block() % 32;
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
      a = combine(a, further);
      next = after == next ? lane : after;
    }
  }
  const bool follows = below != 0 && ((linked >> (31 - __clz(below))) & 1) != 0;
  if (!follows) atomic(sum, a, combine);
}

}  // namespace mf
)";

// CUDA's own division and exponentials each have a branch for extreme
// arguments, across which the compiler overlaps no work. $0 is
// simd::kExp2Series.
constexpr absl::string_view kBranchFreeFunctions = R"(
namespace mf {

__device__ inline i32 high_word(double a) { return i32(MF_TO_BITS(a) >> 32); }

// In constant memory, a coefficient needs no instructions to build it.
MF_CONSTANT double exp2_series[] = {$0};

// As on a CPU without a table: 2^n in two factors, times a series in a - n.
__device__ inline double exp2(double a) {
  constexpr double kRounder = 0x1.8p52 + 2046;
  const i32 high = high_word(a);
  // From 1100 on, the result is 0 or infinite. A NaN stays.
  const double x = (high & 0x7fffffff) >= 0x40913000 && a == a
                       ? MF_FROM_BITS(i64(u64(high & 0x80000000 | 0x40913000) << 32)) : a;
  const double rounded = x + kRounder;
  const double r = x - (rounded - kRounder);
  constexpr int kTerms = sizeof(exp2_series) / sizeof(double);
  double series = exp2_series[kTerms - 1];
#pragma unroll
  for (int k = kTerms - 2; k >= 0; --k) series = ::fma(series, r, exp2_series[k]);
  const unsigned both = unsigned(MF_TO_BITS(rounded)), first = both >> 1;
  return ::fma(series, r, 1.0) * MF_FROM_BITS(i64(u64(first) << 52)) *
         MF_FROM_BITS(i64(u64(both - first) << 52));
}

// a/b by Newton's method, as in CUDA's own division. Where that would take its
// branch, this clears `is_sound`; but a numerator near underflow only costs the
// last bit, and a zero has no sign.
__device__ inline double quotient(double a, double b, bool& is_sound) {
  double r;
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(r) : "d"(b));
#else
  r = MF_FROM_BITS(MF_TO_BITS(1 / b) >> 32 << 32);
#endif
  double error = ::fma(-b, r, 1.0);
  r = ::fma(r, ::fma(error, error, error), r);
  r = ::fma(r, ::fma(-b, r, 1.0), r);
  const double rough = a * r;
  const double q = ::fma(r, ::fma(-b, rough, a), rough);
  is_sound &= ::fabs(q) < 1e300;  // A tiny b makes it a NaN.
  is_sound &= r != 0;
  return q;
}

}  // namespace mf
)";

std::string Exp2Series() {
  return absl::StrJoin(simd::kExp2Series, ", ",
                       [](std::string* text, double x) {
                         absl::StrAppendFormat(text, "%a", x);
                       });
}

std::string Parameter(absl::string_view name, int value) {
  return absl::StrCat("#ifndef ", name, "\n#define ", name, " ", value,
                      "\n#endif\n");
}

}  // namespace

std::string CudaPrelude(const CudaTuning& tuning) {
  return absl::StrCat("// Compile with ", absl::StrJoin(CudaFlags(), " "),
                      "\n\n", Parameter("block_size_x", tuning.block_size_x),
                      Parameter("tiling_factor", tuning.tiling_factor),
                      Parameter("MF_COMPACT", 0), ScalarPrelude(Target::kCuda),
                      kDeviceFunctions,
                      absl::Substitute(kBranchFreeFunctions, Exp2Series()));
}

std::vector<std::string> CudaFlags() { return {"--std=c++17", "--fmad=false"}; }

}  // namespace mechfuse
