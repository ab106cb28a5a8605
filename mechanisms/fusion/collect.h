// Runs steps that may fail, such as compilers, side by side.
#ifndef MECHFUSE_MECHANISMS_FUSION_COLLECT_H_
#define MECHFUSE_MECHANISMS_FUSION_COLLECT_H_

#include <atomic>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse::fusion {

// The results of `work(0)` to `work(count - 1)`, which run side by side, or the
// first error. No work starts after an error, as when Ctrl-C ends a compiler.
template <typename T>
absl::StatusOr<std::vector<T>> Collect(
    size_t count, absl::FunctionRef<absl::StatusOr<T>(size_t)> work) {
  std::vector<absl::StatusOr<T>> results(count);
  std::atomic<size_t> failed = count;
  ForEachInParallel(MaxParallelCompiles(), count, [&](size_t k) {
    if (k > failed) return;
    results[k] = work(k);
    if (!results[k].ok()) failed = k;
  });
  std::vector<T> values;
  for (absl::StatusOr<T>& result : results) {
    MF_ASSIGN_OR_RETURN(values.emplace_back(), std::move(result));
  }
  return values;
}

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_COLLECT_H_
