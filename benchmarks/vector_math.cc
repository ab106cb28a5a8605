// Prints the throughput of the vector math in ns per element, as the best of
// many short runs. docs/vector-math.md says how to build it.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "mechfuse/codegen/simd/simd.h"

namespace mechfuse::simd {
namespace {

constexpr int kElements = 2048;
constexpr int kRuns = 10000;

template <typename Function>
[[gnu::flatten]] void Measure(const char* name, Function function) {
  alignas(64) std::array<double, kElements> in{};
  alignas(64) std::array<double, kElements> out{};
  for (int i = 0; i < kElements; ++i) in[i] = 0.01 * (i + 1);

  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::nano> best = Clock::duration::max();
  for (int run = 0; run < kRuns; ++run) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < kElements; i += kLanes) {
      Store(&out[i], function(Load(&in[i])));
    }
    // Keeps the compiler from hoisting or dropping the work.
    asm volatile("" : : "r"(in.data()), "r"(out.data()) : "memory");
    best = std::min<decltype(best)>(best, Clock::now() - start);
  }
  std::printf("%-8s %5.2f\n", name, best.count() / kElements);
}

}  // namespace
}  // namespace mechfuse::simd

int main() {
  namespace simd = mechfuse::simd;
  simd::Measure("exp", [](auto x) { return simd::Exp(x); });
  simd::Measure("exp2", [](auto x) { return simd::Exp2(x); });
  simd::Measure("expm1", [](auto x) { return simd::Expm1(x); });
  simd::Measure("exprelr", [](auto x) { return simd::Exprelr(x); });
  simd::Measure("log", [](auto x) { return simd::Log(x); });
  simd::Measure("log10", [](auto x) { return simd::Log10(x); });
  simd::Measure("pow", [](auto x) { return simd::Pow(x, x); });
}
