#include "mechfuse/mechanisms/neuron/inside/solver/state_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"

namespace mechfuse::nrn {
namespace {

constexpr int kShortestRun = 24;

// How many of the first addresses take turns among `columns` columns.
int RunLength(std::span<double* const> addresses, int columns) {
  if (std::ssize(addresses) < kShortestRun) return 0;
  int64_t length = columns;
  while (length < std::ssize(addresses) &&
         addresses[length] == addresses[length - columns] + 1) {
    ++length;
  }
  if (columns == 2) {
    // The order of the writes would matter if the two columns overlapped.
    const auto x = reinterpret_cast<uintptr_t>(addresses[0]);
    const auto y = reinterpret_cast<uintptr_t>(addresses[1]);
    const int64_t apart = (std::max(x, y) - std::min(x, y)) / sizeof(double);
    length = 2 * std::min(length / 2, apart);
  }
  return length >= kShortestRun ? length : 0;
}

// Lane k of the concatenation of x and y.
template <typename T>
double LaneOfTwo(T x, T y, int k) {
  if constexpr (std::is_same_v<T, double>) {
    return k == 0 ? x : y;
  } else {
    return k < kLanes ? x[k] : y[k - kLanes];
  }
}

void SplitPairs(const double* pairs, int count, double* first, double* second) {
  ForLanes(0, count, [=]<typename T>(int64_t i, T) {
    constexpr int kWidth = std::is_same_v<T, double> ? 1 : kLanes;
    const T x = Load<T>(pairs + 2 * i);
    const T y = Load<T>(pairs + 2 * i + kWidth);
    Store(first + i,
          FromLanes<T>([=](int k) { return LaneOfTwo(x, y, 2 * k); }));
    Store(second + i,
          FromLanes<T>([=](int k) { return LaneOfTwo(x, y, 2 * k + 1); }));
  });
}

void JoinPairs(const double* first, const double* second, int count,
               double* pairs) {
  ForLanes(0, count, [=]<typename T>(int64_t i, T) {
    constexpr int kWidth = std::is_same_v<T, double> ? 1 : kLanes;
    const T x = Load<T>(first + i);
    const T y = Load<T>(second + i);
    const auto joined = [=](int k) {
      return LaneOfTwo(x, y, k % 2 * kWidth + k / 2);
    };
    Store(pairs + 2 * i, FromLanes<T>(joined));
    Store(pairs + 2 * i + kWidth,
          FromLanes<T>([=](int k) { return joined(kWidth + k); }));
  });
}

}  // namespace

StateCopy::StateCopy(std::span<double* const> addresses)
    : addresses_(addresses) {
  for (int begin = 0; begin < std::ssize(addresses); begin = runs_.back().end) {
    const std::span<double* const> rest = addresses.subspan(begin);
    if (const int length = RunLength(rest, 1); length > 0) {
      runs_.push_back({begin, begin + length, 1});
    } else if (const int paired = RunLength(rest, 2); paired > 0) {
      runs_.push_back({begin, begin + paired, 2});
    } else if (!runs_.empty() && runs_.back().columns == 0) {
      ++runs_.back().end;
    } else {
      runs_.push_back({begin, begin + 1, 0});
    }
  }
}

void StateCopy::Scatter(const double* vector) const {
  double* const* const at = addresses_.data();
  for (const auto [begin, end, columns] : runs_) {
    if (columns == 1) {
      std::memcpy(at[begin], vector + begin, (end - begin) * sizeof(double));
    } else if (columns == 2) {
      SplitPairs(vector + begin, (end - begin) / 2, at[begin], at[begin + 1]);
    } else {
#pragma GCC unroll 4
      for (int i = begin; i < end; ++i) *at[i] = vector[i];
    }
  }
}

void StateCopy::Gather(double* vector) const {
  double* const* const at = addresses_.data();
  for (const auto [begin, end, columns] : runs_) {
    if (columns == 1) {
      std::memcpy(vector + begin, at[begin], (end - begin) * sizeof(double));
    } else if (columns == 2) {
      JoinPairs(at[begin], at[begin + 1], (end - begin) / 2, vector + begin);
    } else {
#pragma GCC unroll 4
      for (int i = begin; i < end; ++i) vector[i] = *at[i];
    }
  }
}

}  // namespace mechfuse::nrn
