// Times a stream's work for traces, with CUDA's events, and gives it NVTX
// ranges for NVIDIA's profilers.
#ifndef MECHFUSE_RUNTIME_CUDA_TIMELINE_H_
#define MECHFUSE_RUNTIME_CUDA_TIMELINE_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/cuda/device.h"

namespace mechfuse::cuda {

class Timeline {
 public:
  // Calls `enqueue`, which gives `stream` one run of work.
  absl::Status Time(const Stream& stream, const trace::Kind& kind,
                    int64_t amount, absl::FunctionRef<absl::Status()> enqueue);

  // Hands the runs so far to the traces. The stream must be idle.
  absl::Status Collect(const Stream& stream);

 private:
  struct Pending {
    uint32_t kind;
    int64_t amount;
    uint64_t enqueued;  // In trace::Ticks.
    Owned begin;
    Owned end;
  };

  absl::StatusOr<Owned> Mark(const Stream& stream);

  std::vector<Pending> pending_;
  std::vector<Owned> spare_events_;
  uint64_t busy_until_ = 0;
  uint16_t track_ = 0;
};

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_TIMELINE_H_
