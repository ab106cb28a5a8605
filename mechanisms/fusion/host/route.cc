#include "mechfuse/mechanisms/fusion/host/route.h"

#include <cstddef>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace mechfuse::fusion {
namespace {

using Moves = std::span<const Route::Move>;

// Fewer elements of a vector move sooner one by one.
constexpr size_t kLeastInVector = 2;

#ifdef __x86_64__
constexpr bool kHasVectorMoves = true;

[[gnu::target("avx512f")]] void GatherEights(Moves moves, const double* sparse,
                                             double* dense) {
  for (const Route::Move& move : moves) {
    const __m512d all = _mm512_loadu_pd(sparse + move.sparse);
    _mm512_storeu_pd(dense + move.dense,
                     _mm512_mask_compress_pd(all, move.bits, all));
  }
}

[[gnu::target("avx512f")]] void ScatterEights(Moves moves, const double* dense,
                                              double* sparse) {
  for (const Route::Move& move : moves) {
    const __m512d all = _mm512_loadu_pd(dense + move.dense);
    _mm512_mask_storeu_pd(sparse + move.sparse, move.bits,
                          _mm512_mask_expand_pd(all, move.bits, all));
  }
}

// By a move's bits: the halves of the elements that each lane takes. A negative
// entry marks a lane that keeps its value.
struct Shuffles {
  alignas(32) int32_t compress[16][8] = {};
  alignas(32) int32_t expand[16][8] = {};

  constexpr Shuffles() {
    for (int bits = 0; bits < 16; ++bits) {
      for (int half = 0, taken = 0; half < 8; ++half) {
        const bool moves = (bits >> (half / 2) & 1) != 0;
        expand[bits][half] = moves ? taken : -1;
        if (moves) compress[bits][taken++] = half;
      }
    }
  }
};
constexpr Shuffles kShuffles;

[[gnu::target("avx2")]] __m256i ShuffleAt(const int32_t* halves) {
  return _mm256_load_si256(reinterpret_cast<const __m256i*>(halves));
}

[[gnu::target("avx2")]] __m256d Shuffled(const double* from, __m256i shuffle) {
  return _mm256_castps_pd(_mm256_permutevar8x32_ps(
      _mm256_castpd_ps(_mm256_loadu_pd(from)), shuffle));
}

[[gnu::target("avx2"), gnu::flatten]] void GatherFours(Moves moves,
                                                       const double* sparse,
                                                       double* dense) {
  for (const Route::Move& move : moves) {
    _mm256_storeu_pd(dense + move.dense,
                     Shuffled(sparse + move.sparse,
                              ShuffleAt(kShuffles.compress[move.bits])));
  }
}

// AMD's masked stores are slow.
[[gnu::target("avx2"), gnu::flatten]] void ScatterFours(Moves moves,
                                                        const double* dense,
                                                        double* sparse) {
  for (const Route::Move& move : moves) {
    const __m256i shuffle = ShuffleAt(kShuffles.expand[move.bits]);
    double* to = sparse + move.sparse;
    _mm256_storeu_pd(to, _mm256_blendv_pd(Shuffled(dense + move.dense, shuffle),
                                          _mm256_loadu_pd(to),
                                          _mm256_castsi256_pd(shuffle)));
  }
}
#else
constexpr bool kHasVectorMoves = false;
#endif

}  // namespace

Route::Route(const std::vector<int>& positions, int lanes)
    : lanes_(kHasVectorMoves && lanes >= 4 ? lanes : 1) {
  for (size_t first = 0, end = 0; first < positions.size(); first = end) {
    const int start = positions[first] - positions[first] % lanes_;
    unsigned bits = 0;
    for (; end < positions.size() && positions[end] - start < lanes_; ++end) {
      bits |= 1U << (positions[end] - start);
    }
    if (end - first >= kLeastInVector &&
        positions.back() - start >= lanes_ - 1) {
      vectors_.push_back(
          {start, static_cast<uint16_t>(first), static_cast<uint8_t>(bits)});
      continue;
    }
    for (size_t k = first; k < end; ++k) {
      singles_.push_back({positions[k], static_cast<uint16_t>(k), 1});
    }
  }
}

// A vector spills over into the places that follow, which are filled later.
void Route::Gather(const double* sparse, double* dense) const {
#ifdef __x86_64__
  if (!vectors_.empty()) {
    (lanes_ == 8 ? GatherEights : GatherFours)(vectors_, sparse, dense);
  }
#endif
  for (const Move& move : singles_) dense[move.dense] = sparse[move.sparse];
}

void Route::Scatter(const double* dense, double* sparse) const {
#ifdef __x86_64__
  if (!vectors_.empty()) {
    (lanes_ == 8 ? ScatterEights : ScatterFours)(vectors_, dense, sparse);
  }
#endif
  for (const Move& move : singles_) sparse[move.sparse] = dense[move.dense];
}

}  // namespace mechfuse::fusion
