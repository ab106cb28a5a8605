// How a program launches kernels: the shape of a grid, and a queue of launches.
#ifndef MECHFUSE_RUNTIME_CUDA_LAUNCH_H_
#define MECHFUSE_RUNTIME_CUDA_LAUNCH_H_

#include <array>
#include <cstdint>
#include <list>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/cuda/tuning.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/program.h"

namespace mechfuse::cuda {

struct LaunchShape {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};

  bool covers = true;  // Whether no thread has to stride.

  uint64_t threads() const;
  bool operator==(const LaunchShape&) const = default;
};

// What the generator and the launchers take of these options.
CudaTuning TuningOf(const CompileOptions& options);

// For a kernel whose grid ranges have these numbers of points, none of them 0.
// Each point takes a `team` of threads.
LaunchShape ShapeFor(absl::Span<const uint64_t> extents,
                     const CudaTuning& tuning, const DeviceLimits& limits,
                     int team = 1);

// Shrinks the grid of a kernel that strides to what the device holds at once,
// and to `most_threads`, but not below one block.
void LimitGrid(LaunchShape& shape, const DeviceLimits& limits,
               uint64_t most_threads);

struct Launch {
  Handle function = nullptr;
  LaunchShape shape;
  std::vector<uint64_t> arguments;
  const trace::Kind* kind = nullptr;  // Null unless it is traced.

  bool operator==(const Launch&) const = default;
};

// Sends batches of launches. A batch that keeps coming back, equal in every
// argument, becomes a CUDA graph, which the driver starts with one call.
class LaunchQueue {
 public:
  explicit LaunchQueue(Stream stream) : stream_(std::move(stream)) {}

  absl::Status Send(std::vector<Launch> batch);

  const Stream& stream() const { return stream_; }

 private:
  struct Memo {
    std::vector<Launch> batch;
    int sightings = 0;
    Owned replay;
  };

  absl::Status LaunchEach(std::vector<Launch>& batch) const;
  absl::Status MakeGraph(Memo& memo) const;

  Stream stream_;
  std::list<Memo> memos_;  // The latest first.
};

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_LAUNCH_H_
