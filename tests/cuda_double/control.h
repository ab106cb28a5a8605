// A test double of libcuda.so and libnvrtc.so in one library, for
// $MECHFUSE_CUDA_DRIVER and $MECHFUSE_NVRTC to name. It has two devices, and
// runs kernels on the host (cuda_on_host.h). It is stricter than a GPU:
//
// - Device memory faults when the host touches it, and starts out as NaN.
// - A stream does nothing until something waits for it.
// - A call that breaks a documented rule fails, and counts as a violation. So
//   does a launch with a pointer to anything but device memory.
// - It shuts down at exit, before any handler that is older than its cuInit.
// - In a process with AddressSanitizer, kernels are compiled with it.
//
// These functions steer it.
#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_CONTROL_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_CONTROL_H_

#include <cstdint>

extern "C" {

// Restores the settings, and zeroes the counts of calls and bytes.
void CudaDoubleReset();

// The call of `function` that follows `skipped` others returns `result`. The
// name "any" stands for all functions.
void CudaDoubleFail(const char* function, int64_t skipped, int result);

// Sets a device attribute, by its number in cuda.h.
void CudaDoubleSetAttribute(int attribute, int value);

// Sets what cuDriverGetVersion answers: 12010 is CUDA 12.1.
void CudaDoubleSetRelease(int release);

// The calls of a function or of "any"; or "uploaded" or "downloaded" bytes,
// "kernels" run, "atomics", "violations", or "objects" that are not yet freed.
// "blocks" are those of all launches, and "block N" the launches of that width.
// "context N" is how often the context of device N was retained.
// As $MECHFUSE_NVTX, it also counts each "range NAME", and "open ranges".
int64_t CudaDoubleCount(const char* what);
}

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_CONTROL_H_
