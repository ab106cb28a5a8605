// Gathers and scatters. They move lane by lane, which is no slower than the
// processors' own instructions, unless the indices turn out to be consecutive.
#ifndef MECHFUSE_CODEGEN_SIMD_INDEXED_H_
#define MECHFUSE_CODEGEN_SIMD_INDEXED_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/memory.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

// What is known of the indices in an array.
enum Order { kAnyOrder, kSorted, kUniqueSorted };

// Lanes whose elements are `start` + the lane's number.
struct Stretch {
  int64_t start = 0;
  unsigned bits = 0;
};

// What is found out once about a vector's indices, for all that use them.
template <typename Index>
struct Places {
  const Index* indices;  // One for each active lane.
  unsigned active;
  // These two hold only if all lanes are active.
  bool consecutive = false;
  bool equal = false;
  // Eight lanes often span a gap, and AVX-512 has cheap masks for both sides.
  bool in_two_stretches = false;
  Stretch low = {};
  Stretch high = {};
};

template <typename Index>
MECHFUSE_INLINE Stretch StretchThrough(int lane, const Index* indices,
                                       Mask mask) {
  const int64_t start = Sub(int64_t{indices[lane]}, int64_t{lane});
  const I64 expected = Add(Broadcast(start), LaneIndices());
  return {start, Bits(mask) & Bits(Eq(Load(indices, mask), expected))};
}

template <Order kOrder, typename Index>
MECHFUSE_INLINE Places<Index> Locate(const Index* indices, Mask mask) {
  Places<Index> at{indices, Bits(mask)};
  if (kOrder != kAnyOrder && MECHFUSE_LIKELY(at.active == kAllBits)) {
    const int64_t span = Sub(int64_t{indices[kLanes - 1]}, int64_t{indices[0]});
    at.consecutive = kOrder == kUniqueSorted && span == kLanes - 1;
    at.equal = kOrder == kSorted && span == 0;
  }
  if constexpr (kLanes == 8 && kOrder == kUniqueSorted) {
    if (MECHFUSE_LIKELY(at.consecutive) || at.active == 0) return at;
    at.low = StretchThrough(__builtin_ctz(at.active), indices, mask);
    at.high = StretchThrough(31 - __builtin_clz(at.active), indices, mask);
    at.in_two_stretches = (at.low.bits | at.high.bits) == at.active;
  }
  return at;
}

template <typename T, typename Index>
MECHFUSE_INLINE Values<T> LoadStretches(const T* base, Places<Index> at) {
  auto values = Constant<Vector<T>>(base[at.indices[__builtin_ctz(at.active)]]);
  values = Merge(base + at.low.start, at.low.bits, values);
  values = Merge(base + at.high.start, at.high.bits, values);
  return Convert<typename Storage<T>::Computed>(values);
}

template <typename T, typename Index>
MECHFUSE_INLINE void StoreStretches(T* base, Places<Index> at,
                                    Values<T> values) {
  StoreLanes(base + at.low.start, values, at.low.bits);
  StoreLanes(base + at.high.start, values, at.high.bits);
}

// ForLanes, with no loop if the compiler knows that all are active.
template <typename V, typename Function>
MECHFUSE_INLINE void InLaneOrder(V values, unsigned bits, Function use) {
  if (!__builtin_constant_p(bits) || bits != kAllBits) {
    return ForLanes(values, bits, use);
  }
#pragma GCC unroll 8
  for (int k = 0; k < kLanes; ++k) use(k, Lane(values, k));
}

template <typename T, typename Index>
MECHFUSE_INLINE Values<T> Gather(const T* base, Places<Index> at) {
  if (MECHFUSE_LIKELY(at.consecutive)) return Load(base + at.indices[0]);
  if constexpr (kLanes == 8) {
    if (at.in_two_stretches) return LoadStretches(base, at);
  }
  Values<T> values{};
  if (at.active == 0) return values;
  const int first = __builtin_ctz(at.active);
#pragma GCC unroll 8
  for (int k = 0; k < kLanes; ++k) {
    // k if that lane is active and otherwise `first`, with no branch.
    const int lane = first + (k - first) * static_cast<int>(at.active >> k & 1);
    SetLane(values, k, base[at.indices[lane]]);
  }
  return values;
}

template <typename T, typename Index>
MECHFUSE_INLINE void Scatter(T* base, Places<Index> at, Values<T> values) {
  const Index* const indices = at.indices;
  if (MECHFUSE_LIKELY(at.consecutive)) return Store(base + indices[0], values);
  if constexpr (kLanes == 8) {
    if (at.in_two_stretches) return StoreStretches(base, at, values);
  }
  InLaneOrder(values, at.active, [base, indices](int k, auto value) {
    base[indices[k]] = static_cast<T>(value);
  });
}

template <typename T, typename Index>
MECHFUSE_INLINE void ScatterAdd(T* base, Places<Index> at, Values<T> values) {
  using Computed = typename Storage<T>::Computed;
  const Index* const indices = at.indices;
  if (MECHFUSE_LIKELY(at.consecutive)) {
    return Store(base + indices[0], Add(Load(base + indices[0]), values));
  }
  if constexpr (kLanes == 8) {
    if (at.in_two_stretches) {
      return StoreStretches(base, at, Add(LoadStretches(base, at), values));
    }
  }
  if (at.equal) {
    // The same order of terms, without a trip through memory for each.
    Computed sum = base[indices[0]];
#pragma GCC unroll 8
    for (int k = 0; k < kLanes; ++k) sum = Add<Computed>(sum, Lane(values, k));
    base[indices[0]] = static_cast<T>(sum);
    return;
  }
  InLaneOrder(values, at.active, [base, indices](int k, auto value) {
    base[indices[k]] = static_cast<T>(Add<Computed>(base[indices[k]], value));
  });
}

// For indices that are computed.
struct IndexArray {
  int64_t lanes[kLanes];
};

template <typename T>
MECHFUSE_INLINE Values<T> Gather(const T* base, I64 indices, Mask mask) {
  const auto array = BitCast<IndexArray>(indices);
  return Gather(base, Locate<kAnyOrder>(array.lanes, mask));
}

template <typename T>
MECHFUSE_INLINE void Scatter(T* base, I64 indices, Values<T> values,
                             Mask mask) {
  const auto array = BitCast<IndexArray>(indices);
  Scatter(base, Locate<kAnyOrder>(array.lanes, mask), values);
}

template <typename T>
MECHFUSE_INLINE void ScatterAdd(T* base, I64 indices, Values<T> values,
                                Mask mask) {
  const auto array = BitCast<IndexArray>(indices);
  ScatterAdd(base, Locate<kAnyOrder>(array.lanes, mask), values);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_INDEXED_H_
