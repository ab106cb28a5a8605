// The threads that all kernels and compiles share. They start when first
// needed, end after a few idle seconds, and start afresh in a forked child.
#ifndef MECHFUSE_RUNTIME_THREAD_POOL_H_
#define MECHFUSE_RUNTIME_THREAD_POOL_H_

#include <cstdint>
#include <future>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mechfuse {

inline constexpr int kMaxThreads = 1024;

// The CPUs that this thread may run on, or fewer if its cgroup has a limit.
int UsableCpus();

// Calls `task` once with each of 0, ..., count - 1, on the caller's thread and
// up to `threads` - 1 others. While another caller has the pool, or if the
// system refuses threads, the caller does the work itself. If tasks throw,
// others may be left out, and the caller gets the first exception.
void ForEachInParallel(int threads, int64_t count,
                       absl::FunctionRef<void(int64_t)> task);

// Starts `work` on another thread, which is kept for later calls. If the system
// refuses a thread, does it before returning. The caller must wait for it.
std::future<absl::Status> StartInBackground(
    absl::FunctionRef<absl::Status()> work);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_THREAD_POOL_H_
