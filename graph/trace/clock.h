// The cheapest steady clock: the time-stamp counter where its rate is constant.
#ifndef MECHFUSE_GRAPH_TRACE_CLOCK_H_
#define MECHFUSE_GRAPH_TRACE_CLOCK_H_

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include <chrono>
#include <cstdint>

namespace mechfuse::trace {

inline uint64_t SteadyNanoseconds() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

// Never 0.
inline uint64_t Ticks() {
#ifdef __x86_64__
  static const bool is_invariant = [] {
    constexpr unsigned kPowerManagement = 0x80000007;
    constexpr unsigned kInvariantCounter = 1 << 8;
    unsigned unused = 0;
    unsigned features = 0;
    __get_cpuid(kPowerManagement, &unused, &unused, &unused, &features);
    return (features & kInvariantCounter) != 0;
  }();
  if (is_invariant) return __builtin_ia32_rdtsc();
#endif
  return SteadyNanoseconds();
}

// One moment on both clocks.
struct Moment {
  uint64_t ticks;
  uint64_t nanoseconds;

  // The tightest of a few readings, since the thread may be held up in one.
  static Moment Now() {
    Moment best{};
    uint64_t least = UINT64_MAX;
    for (int attempt = 0; attempt < 4; ++attempt) {
      const uint64_t before = Ticks();
      const uint64_t nanoseconds = SteadyNanoseconds();
      const uint64_t width = Ticks() - before;
      if (width >= least) continue;
      least = width;
      best = {before + width / 2, nanoseconds};
    }
    return best;
  }

  double NanosecondsPerTickSince(const Moment& earlier) const {
    if (ticks <= earlier.ticks || nanoseconds <= earlier.nanoseconds) return 1;
    return static_cast<double>(nanoseconds - earlier.nanoseconds) /
           static_cast<double>(ticks - earlier.ticks);
  }
};

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_CLOCK_H_
