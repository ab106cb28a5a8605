#include "mechfuse/runtime/in_parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "mechfuse/runtime/program.h"
#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse {

void InParallel(size_t count, absl::FunctionRef<void(size_t)> work) {
  const size_t cores =
      std::min(DefaultThreadCount().value_or(kMaxThreads), UsableCpus());
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t k = next++; k < count; k = next++) work(k);
  };
  std::vector<std::future<void>> others;
  for (size_t k = 1; k < std::min(cores, count); ++k) {
    others.push_back(std::async(take_turns));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace mechfuse
