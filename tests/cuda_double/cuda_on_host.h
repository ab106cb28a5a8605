// Lets a host compiler take CUDA text as it is. It has what mechfuse's kernels
// use, and so no shared memory and no barriers.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_CUDA_ON_HOST_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_CUDA_ON_HOST_H_

// The C header alone, which compiles much faster than <cmath>.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#undef _GLIBCXX_INCLUDE_NEXT_C_HEADERS

#include <utility>

#include "kernel_abi.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define threadIdx (cuda_double::thread->thread_index)
#define blockIdx (cuda_double::thread->block_index)
#define blockDim (cuda_double::thread->block)
#define gridDim (cuda_double::thread->grid)

namespace cuda_double {

static Thread* thread;

template <auto function, typename Type = decltype(function)>
struct Trampoline;

template <auto function, typename... Parameters>
struct Trampoline<function, void (*)(Parameters...)> {
  template <size_t... index>
  static void Call(void* const* arguments, std::index_sequence<index...>) {
    function(*static_cast<Parameters*>(arguments[index])...);
  }
  static void Run(Thread* running, void* const* arguments) {
    thread = running;
    Call(arguments, std::index_sequence_for<Parameters...>());
  }
  static constexpr Parameter kParameters[] = {
      {sizeof(Parameters), std::is_pointer_v<Parameters>}..., {}};
  static constexpr Kernel Describe(unsigned max_threads) {
    return {Run, kParameters, sizeof...(Parameters), max_threads};
  }
};

}  // namespace cuda_double

#define CUDA_DOUBLE_EXPORT(name, max_threads)                  \
  extern "C" [[gnu::visibility(                                \
      "default")]] const cuda_double::Kernel emulated_##name = \
      cuda_double::Trampoline<name>::Describe(max_threads);

// Lanes change places only in the functions of a warp, so these are atomic.
template <typename T>
T atomicAdd(T* sum, T term) {
  ++cuda_double::thread->atomics;
  return std::exchange(*sum, *sum + term);
}

template <typename T>
T atomicCAS(T* word, T expected, T value) {
  return *word == expected ? std::exchange(*word, value) : *word;
}

template <typename T>
T __ldca(const T* element) {
  return *element;
}

inline void __threadfence() {}
inline void* __cvta_global_to_generic(size_t address) {
  return reinterpret_cast<void*>(address);
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }

[[gnu::noinline]] inline unsigned __activemask() {
  return cuda_double::thread->active_mask(__builtin_return_address(0));
}

template <typename T>
T __shfl_sync(unsigned mask, T value, int source) {
  uint64_t word = 0;
  __builtin_memcpy(&word, &value, sizeof(T));
  word = cuda_double::thread->exchange(mask, word, source & 31)[source & 31];
  __builtin_memcpy(&value, &word, sizeof(T));
  return value;
}

inline void __syncwarp(unsigned mask) {
  cuda_double::thread->exchange(mask, 0, -1);
}

inline unsigned __ballot_sync(unsigned mask, int holds) {
  const uint64_t* votes = cuda_double::thread->exchange(mask, holds != 0, -1);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[lane]) << lane;
  return ballot;
}

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_CUDA_ON_HOST_H_
