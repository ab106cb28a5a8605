// For a few long pieces of work, such as runs of the compiler. They get threads
// of their own, so that the pool stays free for kernels.
#ifndef MECHFUSE_RUNTIME_IN_PARALLEL_H_
#define MECHFUSE_RUNTIME_IN_PARALLEL_H_

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace mechfuse {

// Calls `work(0)` to `work(count - 1)`, on up to DefaultThreadCount() threads.
void InParallel(size_t count, absl::FunctionRef<void(size_t)> work);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_IN_PARALLEL_H_
