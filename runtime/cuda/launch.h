// Launches as values, and the queue that sends them to a stream.
#ifndef MECHFUSE_RUNTIME_CUDA_LAUNCH_H_
#define MECHFUSE_RUNTIME_CUDA_LAUNCH_H_

#include <array>
#include <cstdint>
#include <list>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "mechfuse/runtime/cuda/device.h"

namespace mechfuse::cuda {

struct LaunchShape {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};

  bool operator==(const LaunchShape&) const = default;
};

struct ShapeRules {
  int block_size_x;
  int tiling_factor;
  bool may_shrink =
      false;  // The block, so that a small map uses more of a GPU.
  bool reduces = false;
};

// For the kernel (codegen/cuda/generator.h) of a node whose ranges have these
// numbers of points, none of them 0.
LaunchShape ShapeFor(absl::Span<const uint64_t> extents,
                     const ShapeRules& rules, const DeviceLimits& limits);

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
