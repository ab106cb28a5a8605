// Loops that each saturate one part of a core, for limits.py to time. Each
// returns how many doubles it has worked on.
#include <cstdint>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 8;
#elif defined(__AVX__)
constexpr int kLanes = 4;
#else
constexpr int kLanes = 2;
#endif
using Vector [[gnu::vector_size(8 * kLanes)]] = double;

// More than any core has in flight, and few enough for 16 registers.
constexpr int kChains = 12;

template <typename Operation>
int64_t Repeat(int64_t rounds, double* data, Operation operation) {
  Vector chains[kChains];
  for (int k = 0; k < kChains; ++k) chains[k] = Vector{} + data[k];
  const Vector operand = Vector{} + data[kChains];
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll kChains
    for (Vector& chain : chains) chain = operation(chain, operand);
  }
  Vector sum{};
  for (const Vector& chain : chains) sum += chain;
  for (int lane = 0; lane < kLanes; ++lane) data[kChains + 1] += sum[lane];
  return rounds * kChains * kLanes;
}

}  // namespace

#define EXPORT extern "C" [[gnu::visibility("default")]]

// `data` holds 14 different numbers between 0 and 1.
EXPORT int64_t MultiplyAdd(double* data, int64_t rounds) {
  return Repeat(rounds, data, [](Vector x, Vector a) { return x * a + a; });
}

EXPORT int64_t Divide(double* data, int64_t rounds) {
  return Repeat(rounds, data, [](Vector x, Vector a) { return a / x; });
}

// Reads eight arrays of `size` side by side and writes two of them, as a kernel
// would.
EXPORT int64_t Stream(double* data, int64_t size) {
  const auto at = [&](int array, int64_t k) -> double& {
    return data[array * size + k];
  };
#pragma GCC ivdep
  for (int64_t k = 0; k < size; ++k) {
    at(0, k) += at(2, k) + at(3, k) + at(4, k);
    at(1, k) += at(5, k) + at(6, k) + at(7, k);
  }
  return 10 * size;
}
