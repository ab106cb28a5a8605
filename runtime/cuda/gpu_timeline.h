// Times a stream's work for traces, with CUDA's events, and gives it NVTX
// ranges for NVIDIA's profilers. Built catalogues carry a copy of this, so it
// uses only the standard library.
#ifndef MECHFUSE_RUNTIME_CUDA_GPU_TIMELINE_H_
#define MECHFUSE_RUNTIME_CUDA_GPU_TIMELINE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/cuda/driver_api.h"

namespace mechfuse::cuda {

struct Nvtx;
using Enqueue = std::function<Outcome()>;

// For one thread at a time.
class Timeline {
 public:
  Timeline(const DriverApi& api, Handle context, Handle stream)
      : api_(api), context_(context), stream_(stream) {}
  Timeline(const Timeline&) = delete;
  Timeline& operator=(const Timeline&) = delete;
  ~Timeline();

  // Calls `enqueue`, which gives the stream one run of work and does not throw.
  // The run is held back until Collect. It waits for the GPU only if it must
  // collect to make room.
  Outcome Time(const trace::Kind& kind, int64_t amount, const Enqueue& enqueue);

  // Waits for the runs so far, and hands them to the traces. If it fails, they
  // are lost.
  Outcome Collect();

  const DriverApi& api() const { return api_; }

 private:
  struct Pending {
    uint32_t kind;
    int64_t amount;
    uint64_t enqueued;  // In trace::Ticks.
  };

  Outcome Mark(size_t event);

  const DriverApi& api_;
  Handle context_;
  Handle stream_;
  const Nvtx* nvtx_ = nullptr;  // Loaded by the first run.
  std::vector<Pending> pending_;
  std::vector<Handle> events_;  // Run k lies between 2k and 2k + 1.
  uint64_t busy_until_ = 0;
  uint16_t track_ = 0;
};

// Calls `launch`, whose work is one run of `kind` in the context's default
// stream. A simulator does not say when it has finished with that stream, so
// each trace collects its runs as it ends. Any thread may call it.
Outcome TimeInDefaultStream(const DriverApi& api, Handle context,
                            const trace::Kind& kind, int64_t amount,
                            const Enqueue& launch);

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_GPU_TIMELINE_H_
