// What the double and the kernels that it has compiled know of each other.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_KERNEL_ABI_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_KERNEL_ABI_H_

#include <cstddef>
#include <cstdint>

namespace cuda_double {

struct Dim3 {
  unsigned x, y, z;
};

// The thread that is running.
struct Thread {
  Dim3 thread_index, block_index, block, grid;
  // Gives `value` to the lanes of `mask`, waits for them all, and returns the
  // 32 values. `source` is a lane that the caller will read.
  const uint64_t* (*exchange)(unsigned mask, uint64_t value, int source);
  // The lanes that have come to `site` together.
  unsigned (*active_mask)(const void* site);
  int64_t atomics;
};

struct Parameter {
  size_t bytes;
  bool is_pointer;
};

// Exported as "emulated_<name>".
struct Kernel {
  void (*run)(Thread* thread, void* const* arguments);
  const Parameter* parameters;
  size_t parameter_count;
  unsigned max_threads;
};

// What stands for a cubin: this, and then a shared library.
struct ImageHeader {
  static constexpr uint64_t kMagic = 0x656c62756f64666d;

  uint64_t magic;
  int architecture;  // 90 for sm_90.
  bool is_ptx;       // Then it serves all later architectures.
  size_t bytes;
};

}  // namespace cuda_double

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_KERNEL_ABI_H_
