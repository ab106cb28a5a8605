#include "mechfuse/mechanisms/arbor/host/batches.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <deque>
#include <utility>

namespace mechfuse::arbor {
namespace {

// The weight of a wholly covered CV is a quotient of two sums.
constexpr double kWeightWobble = 2e-14;
// A longer run is quicker in place than copied.
constexpr int64_t kMaxShortRun = 3;
// All arrays of short runs are copied, and should stay in the first cache.
constexpr int64_t kMaxShortBatch = 64;
constexpr size_t kMaxOpenBatches = 8;

class Batcher {
 public:
  Batcher(const Kernel& kernel, const Packs& members, bool is_strict)
      : members_(members),
        is_strict_(is_strict),
        joins_(kernel.dense_lanes > 1) {
    for (int slot = 0; slot < kernel.port_count; ++slot) {
      const Port& port = kernel.ports[slot];
      if (port.source == Source::kEvenWeight ||
          port.source == Source::kCelsius) {
        scalars_.push_back(port);
      }
      // Arbor moves these between steps.
      if (port.source == Source::kNoise) joins_ = false;
    }
  }

  void Add(InstanceRun rest) {
    while (rest.count > 0) {
      InstanceRun piece{rest.firsts, 1};
      while (piece.count < std::min(rest.count, kMaxBatch) &&
             HasScalarsOf(piece, rest, piece.count)) {
        ++piece.count;
      }
      rest.count -= piece.count;
      for (int64_t& first : rest.firsts) first += piece.count;
      if (joins_ && piece.count <= kMaxShortRun) {
        Join(std::move(piece));
      } else {
        batches_.push_back({std::move(piece)});
      }
    }
  }

  std::vector<Batch> batches() && { return std::move(batches_); }

 private:
  struct Open {
    size_t batch;
    int64_t count;
  };

  double ScalarAt(const Port& scalar, const InstanceRun& run,
                  int64_t instance) const {
    const abi::Pack& pack = *members_[scalar.member];
    instance += run.firsts[scalar.member];
    return scalar.source == Source::kCelsius
               ? pack.temperature[pack.node_index[instance]]
               : pack.weight[instance];
  }

  // Whether that instance of `other` may take those of the first of `leader`.
  bool HasScalarsOf(const InstanceRun& leader, const InstanceRun& other,
                    int64_t instance) const {
    return std::none_of(
        scalars_.begin(), scalars_.end(), [&](const Port& scalar) {
          const double value = ScalarAt(scalar, leader, 0);
          const double wobble = scalar.source == Source::kCelsius
                                    ? kTemperatureWobble
                                    : kWeightWobble * value;
          return std::abs(ScalarAt(scalar, other, instance) - value) >
                 (is_strict_ ? 0 : wobble);
        });
  }

  bool Fits(const InstanceRun& piece, const Open& open) const {
    bool fits = open.count + piece.count <= kMaxShortBatch;
    for (int64_t k = 0; fits && k < piece.count; ++k) {
      fits = HasScalarsOf(batches_[open.batch].front(), piece, k);
    }
    return fits;
  }

  void Join(InstanceRun piece) {
    for (Open& open : open_) {
      if (!Fits(piece, open)) continue;
      open.count += piece.count;
      return batches_[open.batch].push_back(std::move(piece));
    }
    if (open_.size() == kMaxOpenBatches) open_.pop_back();
    open_.push_front({batches_.size(), piece.count});
    batches_.push_back({std::move(piece)});
  }

  const Packs& members_;
  bool is_strict_;
  bool joins_;
  std::vector<Port> scalars_;
  std::vector<Batch> batches_;
  std::deque<Open> open_;  // The latest first.
};

}  // namespace

int64_t CountOf(const std::vector<InstanceRun>& runs) {
  int64_t count = 0;
  for (const InstanceRun& run : runs) count += run.count;
  return count;
}

std::vector<int> PositionsOf(const std::vector<InstanceRun>& runs, int member,
                             const int* indices) {
  std::vector<int> positions;
  for (const InstanceRun& run : runs) {
    const auto first = static_cast<int>(run.firsts[member]);
    for (int k = first; k < first + run.count; ++k) {
      positions.push_back(indices == nullptr ? k : indices[k]);
    }
  }
  return positions;
}

std::vector<Batch> BatchesOf(const Kernel& kernel, const Packs& members,
                             const std::vector<InstanceRun>& runs,
                             bool is_strict) {
  Batcher batcher(kernel, members, is_strict);
  for (const InstanceRun& run : runs) batcher.Add(run);
  return std::move(batcher).batches();
}

}  // namespace mechfuse::arbor
