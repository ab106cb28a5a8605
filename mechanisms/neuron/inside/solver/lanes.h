// Loops over the widest vectors of doubles that the compiler's flags allow.
// Each lane rounds as scalar code does, so the width never changes a result.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_LANES_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_LANES_H_

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace mechfuse::nrn {

#if defined(__AVX512F__)
inline constexpr int kLanes = 8;
#elif defined(__AVX__)
inline constexpr int kLanes = 4;
#else
inline constexpr int kLanes = 2;
#endif

using Lanes = double __attribute__((vector_size(8 * kLanes)));
using LaneBits = int64_t __attribute__((vector_size(8 * kLanes)));

// In the following, T is Lanes or double. No address needs to be aligned.
template <typename T>
inline T Load(const double* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
inline void Store(double* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// The T whose lane k is value(k).
template <typename T, typename Function>
inline T FromLanes(Function value) {
  if constexpr (std::is_same_v<T, double>) {
    return value(0);
  } else {
    return [&]<int... K>(std::integer_sequence<int, K...>) {
      return T{value(K)...};
    }(std::make_integer_sequence<int, kLanes>());
  }
}

template <typename T>
inline T Gather(const double* from, const int* indices) {
  return FromLanes<T>([=](int k) { return from[indices[k]]; });
}

// Calls store(k, lane k of value) for each lane, in ascending order.
template <typename T, typename Function>
inline void ToLanes(T value, Function store) {
  if constexpr (std::is_same_v<T, double>) {
    store(0, value);
  } else {
    [&]<int... K>(std::integer_sequence<int, K...>) {
      (store(K, value[K]), ...);
    }(std::make_integer_sequence<int, kLanes>());
  }
}

// Covers [begin, end) in ascending order, with body(i, Lanes()) for each whole
// vector and body(i, double()) for each element that is left.
template <typename Body>
[[gnu::always_inline]] inline void ForLanes(int64_t begin, int64_t end,
                                            Body body) {
  int64_t i = begin;
  for (; i + kLanes <= end; i += kLanes) body(i, Lanes());
  for (; i < end; ++i) body(i, double());
}

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_LANES_H_
