#include "mechfuse/runtime/cuda/launch.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/algorithm/container.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/divide.h"

namespace mechfuse::cuda {
namespace {

constexpr uint64_t kWarp = 32;
constexpr uint64_t kMaxBlockZ = 64;
// The most that any multiprocessor holds at once.
constexpr uint64_t kResidentThreads = 2048;
// Beyond any grid, and far from overflow.
constexpr uint64_t kMaxExtent = uint64_t{1} << 56;

// Making a graph costs about as much as launching its kernels a few times.
constexpr int kSightingsForAGraph = 4;
constexpr size_t kMaxMemos = 8;

uint64_t Times(uint64_t a, uint64_t b) {
  return b > kMaxExtent / a ? kMaxExtent : a * b;
}

// One warp's width along x, which coalesces, and the rest along y and z, so
// that a short last range leaves few threads idle.
LaunchShape Cover(const std::array<uint64_t, 3>& points, uint64_t threads,
                  const DeviceLimits& limits) {
  const auto fit = [&](int axis, uint64_t most) {
    return std::min(std::bit_ceil(points[axis]), most);
  };
  const uint64_t least_x = fit(0, kWarp);
  const uint64_t y = fit(1, threads / least_x);
  const uint64_t z = fit(2, std::min(threads / least_x / y, kMaxBlockZ));
  const uint64_t x = fit(0, threads / y / z / least_x * least_x);
  LaunchShape shape{.block = {static_cast<unsigned>(x),
                              static_cast<unsigned>(y),
                              static_cast<unsigned>(z)}};
  for (int axis = 0; axis < 3; ++axis) {
    shape.grid[axis] = static_cast<unsigned>(std::min<uint64_t>(
        DivideRoundingUp(points[axis], shape.block[axis]), limits.grid[axis]));
    shape.covers =
        shape.covers &&
        uint64_t{shape.grid[axis]} * shape.block[axis] >= points[axis];
  }
  return shape;
}

uint64_t Blocks(const LaunchShape& shape) {
  return uint64_t{shape.grid[0]} * shape.grid[1] * shape.grid[2];
}

std::vector<void*> PointersTo(std::vector<uint64_t>& arguments) {
  std::vector<void*> pointers;
  pointers.reserve(arguments.size());
  for (uint64_t& argument : arguments) pointers.push_back(&argument);
  return pointers;
}

}  // namespace

CudaTuning TuningOf(const CompileOptions& options) {
  return {options.block_size_x.value_or(CudaTuning().block_size_x),
          options.tiling_factor, /*may_shrink=*/!options.block_size_x};
}

LaunchShape ShapeFor(absl::Span<const uint64_t> extents,
                     const CudaTuning& tuning, const DeviceLimits& limits,
                     int team) {
  std::array<uint64_t, 3> points = {1, 1, 1};
  for (size_t i = 0; i < extents.size(); ++i) {
    uint64_t& axis = points[std::min<size_t>(extents.size() - 1 - i, 2)];
    axis = Times(axis, extents[i]);
  }
  points[0] = Times(DivideRoundingUp(points[0], tuning.tiling_factor), team);

  const auto multiprocessors = static_cast<uint64_t>(limits.multiprocessors);
  uint64_t threads = tuning.block_size_x;
  LaunchShape shape = Cover(points, threads, limits);
  while (tuning.may_shrink && Blocks(shape) < multiprocessors &&
         threads % (2 * kWarp) == 0) {
    threads /= 2;
    shape = Cover(points, threads, limits);
  }
  return shape;
}

uint64_t LaunchShape::threads() const {
  return Blocks(*this) * block[0] * block[1] * block[2];
}

void LimitGrid(LaunchShape& shape, const DeviceLimits& limits,
               uint64_t most_threads) {
  const uint64_t resident = limits.multiprocessors * kResidentThreads;
  const auto& [x, y, z] = shape.block;
  uint64_t blocks = std::max<uint64_t>(
      std::min(resident, most_threads) / (uint64_t{x} * y * z), 1);
  for (unsigned& axis : shape.grid) {
    axis = static_cast<unsigned>(std::min<uint64_t>(axis, blocks));
    blocks /= axis;
  }
}

absl::Status LaunchQueue::Send(std::vector<Launch> batch) {
  // A replay would hide the times of its kernels from a trace.
  if (batch.size() < 2 || batch.front().kind != nullptr) {
    return LaunchEach(batch);
  }
  const auto known = absl::c_find_if(
      memos_, [&](const Memo& memo) { return memo.batch == batch; });
  if (known != memos_.end()) {
    memos_.splice(memos_.begin(), memos_, known);
  } else {
    memos_.push_front({std::move(batch)});
    if (memos_.size() > kMaxMemos) memos_.pop_back();
  }
  Memo& memo = memos_.front();
  if (memo.replay == nullptr) {
    if (++memo.sightings < kSightingsForAGraph) return LaunchEach(memo.batch);
    MF_RETURN_IF_ERROR(MakeGraph(memo));
  }
  return stream_.device().Call(&DriverApi::replay, memo.replay.get(),
                               stream_.handle());
}

absl::Status LaunchQueue::LaunchEach(std::vector<Launch>& batch) const {
  for (Launch& launch : batch) {
    std::vector<void*> pointers = PointersTo(launch.arguments);
    const auto& [grid, block, covers] = launch.shape;
    MF_RETURN_IF_ERROR(
        stream_.Send(launch.kind, 0, &DriverApi::launch, launch.function,
                     grid[0], grid[1], grid[2], block[0], block[1], block[2],
                     0U, stream_.handle(), pointers.data(), nullptr));
  }
  return absl::OkStatus();
}

// A chain, in which each kernel follows the one before.
absl::Status LaunchQueue::MakeGraph(Memo& memo) const {
  const Device& device = stream_.device();
  Handle handle = nullptr;
  absl::Status status = device.Call(&DriverApi::create_graph, &handle, 0U);
  const Owned graph = Own(device, handle, &DriverApi::destroy_graph);
  MF_RETURN_IF_ERROR(status);
  Handle last = nullptr;
  for (auto& [function, shape, arguments, kind] : memo.batch) {
    std::vector<void*> pointers = PointersTo(arguments);
    const KernelNode node{function, shape.grid, shape.block, 0,
                          pointers.data()};
    Handle before = last;
    const size_t count = before == nullptr ? 0 : 1;
    MF_RETURN_IF_ERROR(device.Call(&DriverApi::add_kernel, &last, graph.get(),
                                   count == 0 ? nullptr : &before, count,
                                   &node));
  }

  handle = nullptr;
  status =
      device.Call(&DriverApi::instantiate, &handle, graph.get(), uint64_t{0});
  Owned replay = Own(device, handle, &DriverApi::destroy_replay);
  if (status.ok()) memo.replay = std::move(replay);
  return status;
}

}  // namespace mechfuse::cuda
