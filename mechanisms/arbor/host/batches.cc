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
constexpr int64_t kMaxShortStretch = 3;
// All arrays of short runs are copied, and should stay in the first cache.
constexpr int64_t kMaxShortBatch = 64;
constexpr size_t kMaxOpenBatches = 8;

class Batcher {
 public:
  Batcher(const Kernel& kernel, const Packs& members, bool is_strict)
      : members_(members),
        is_strict_(is_strict),
        joins_(kernel.dense_lanes > 1) {
    for (int slot = 0; slot < kernel.binding_count; ++slot) {
      const Binding& binding = kernel.bindings[slot];
      if (binding.source == Source::kEvenWeight ||
          binding.source == Source::kCelsius) {
        scalars_.push_back(binding);
      }
      // Arbor moves these between steps.
      if (binding.source == Source::kNoise) joins_ = false;
    }
  }

  void Add(Stretch rest) {
    while (rest.count > 0) {
      Stretch piece{rest.firsts, 1};
      while (piece.count < std::min(rest.count, kMaxBatch) &&
             HasScalarsOf(piece, rest, piece.count)) {
        ++piece.count;
      }
      rest.count -= piece.count;
      for (int64_t& first : rest.firsts) first += piece.count;
      if (joins_ && piece.count <= kMaxShortStretch) {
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

  double ScalarAt(const Binding& scalar, const Stretch& stretch,
                  int64_t instance) const {
    const abi::Pack& pack = *members_[scalar.member];
    instance += stretch.firsts[scalar.member];
    return scalar.source == Source::kCelsius
               ? pack.temperature[pack.node_index[instance]]
               : pack.weight[instance];
  }

  // Whether that instance of `other` may take those of the first of `leader`.
  bool HasScalarsOf(const Stretch& leader, const Stretch& other,
                    int64_t instance) const {
    return std::none_of(
        scalars_.begin(), scalars_.end(), [&](const Binding& scalar) {
          const double value = ScalarAt(scalar, leader, 0);
          const double wobble = scalar.source == Source::kCelsius
                                    ? kTemperatureWobble
                                    : kWeightWobble * value;
          return std::abs(ScalarAt(scalar, other, instance) - value) >
                 (is_strict_ ? 0 : wobble);
        });
  }

  bool Fits(const Stretch& piece, const Open& open) const {
    bool fits = open.count + piece.count <= kMaxShortBatch;
    for (int64_t k = 0; fits && k < piece.count; ++k) {
      fits = HasScalarsOf(batches_[open.batch].front(), piece, k);
    }
    return fits;
  }

  void Join(Stretch piece) {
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
  std::vector<Binding> scalars_;
  std::vector<Batch> batches_;
  std::deque<Open> open_;  // The latest first.
};

}  // namespace

int64_t CountOf(const std::vector<Stretch>& stretches) {
  int64_t count = 0;
  for (const Stretch& stretch : stretches) count += stretch.count;
  return count;
}

std::vector<int> PositionsOf(const std::vector<Stretch>& stretches, int member,
                             const int* indices) {
  std::vector<int> positions;
  for (const Stretch& stretch : stretches) {
    const auto first = static_cast<int>(stretch.firsts[member]);
    for (int k = first; k < first + stretch.count; ++k) {
      positions.push_back(indices == nullptr ? k : indices[k]);
    }
  }
  return positions;
}

std::vector<Batch> BatchesOf(const Kernel& kernel, const Packs& members,
                             const std::vector<Stretch>& stretches,
                             bool is_strict) {
  Batcher batcher(kernel, members, is_strict);
  for (const Stretch& stretch : stretches) batcher.Add(stretch);
  return std::move(batcher).batches();
}

}  // namespace mechfuse::arbor
