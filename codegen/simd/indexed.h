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

// What is found out once about a vector's indices, for all that use them.
template <typename Index>
struct Places {
  const Index* indices;  // One for each active lane.
  unsigned active;
  // These two hold only if all lanes are active.
  bool consecutive = false;
  bool has_runs = false;  // Equal indices are neighbours.
};

template <Order kOrder, typename Index>
MECHFUSE_INLINE Places<Index> Locate(const Index* indices, unsigned active) {
  Places<Index> at{indices, active};
  if (kOrder != kAnyOrder && MECHFUSE_LIKELY(at.active == kAllBits)) {
    const int64_t span = Sub(int64_t{indices[kLanes - 1]}, int64_t{indices[0]});
    at.consecutive =
        span == kLanes - 1 &&
        (kOrder == kUniqueSorted || All(Eq(Sub(Load(indices), LaneIndices()),
                                           Broadcast(int64_t{indices[0]}))));
    at.has_runs = kOrder == kSorted;
  }
  return at;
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

// Of one list GCC makes a tree of shuffles, which is faster than setting the
// lanes in turn. `indices` is an array or a vector.
template <typename T, typename Indices>
MECHFUSE_INLINE Values<T> GatherLanes(const T* base, Indices indices,
                                      unsigned active) {
  if (active == 0) return Values<T>{};
  const int first = __builtin_ctz(active);
  const auto gather = [&](auto... k) __attribute__((always_inline)) {
    // Lane k if that is active and otherwise `first`, with no branch.
    return Values<T>{
        base[indices[first +
                     (k - first) * static_cast<int>(active >> k & 1)]]...};
  };
#if MECHFUSE_LANES == 1
  return gather(0);
#else
  return gather(MECHFUSE_LANES_FROM(0));
#endif
}

template <typename T, typename Index>
MECHFUSE_INLINE Values<T> Gather(const T* base, Places<Index> at) {
  if (MECHFUSE_LIKELY(at.consecutive)) return Load(base + at.indices[0]);
  return GatherLanes(base, at.indices, at.active);
}

template <typename T, typename Index>
MECHFUSE_INLINE void Scatter(T* base, Places<Index> at, Values<T> values) {
  const Index* const indices = at.indices;
  if (MECHFUSE_LIKELY(at.consecutive)) return Store(base + indices[0], values);
  InLaneOrder(values, at.active, [base, indices](int k, auto value) {
    base[indices[k]] = static_cast<T>(value);
  });
}

// The same order of terms as lane by lane, but a run of equal indices keeps its
// sum in a register.
template <typename T, typename Index>
MECHFUSE_INLINE void AddRuns(T* base, const Index* indices, Values<T> values) {
  using Computed = typename Storage<T>::Computed;
  Index index = indices[0];
  Computed sum = base[index];
  if (index == indices[kLanes - 1]) {
    InLaneOrder(values, kAllBits,
                [&](int, auto value) { sum = Add<Computed>(sum, value); });
  } else {
    InLaneOrder(values, kAllBits, [&](int k, auto value) {
      if (k > 0 && indices[k] != index) {
        base[index] = static_cast<T>(sum);
        index = indices[k];
        sum = base[index];
      }
      sum = Add<Computed>(sum, value);
    });
  }
  base[index] = static_cast<T>(sum);
}

template <typename T, typename Index>
MECHFUSE_INLINE void ScatterAdd(T* base, Places<Index> at, Values<T> values) {
  using Computed = typename Storage<T>::Computed;
  const Index* const indices = at.indices;
  if (MECHFUSE_LIKELY(at.consecutive)) {
    return Store(base + indices[0], Add(Load(base + indices[0]), values));
  }
  if (at.has_runs) return AddRuns(base, indices, values);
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
  // Intel's processors are slow to load a part of a wide vector just stored.
  if constexpr (kLanes > 1) {
    if (MECHFUSE_LIKELY(All(mask))) return GatherLanes(base, indices, kAllBits);
  }
  const auto array = BitCast<IndexArray>(indices);
  return Gather(base, Locate<kAnyOrder>(array.lanes, Bits(mask)));
}

template <typename T>
MECHFUSE_INLINE void Scatter(T* base, I64 indices, Values<T> values,
                             Mask mask) {
  const auto array = BitCast<IndexArray>(indices);
  Scatter(base, Locate<kAnyOrder>(array.lanes, Bits(mask)), values);
}

template <typename T>
MECHFUSE_INLINE void ScatterAdd(T* base, I64 indices, Values<T> values,
                                Mask mask) {
  const auto array = BitCast<IndexArray>(indices);
  ScatterAdd(base, Locate<kAnyOrder>(array.lanes, Bits(mask)), values);
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_INDEXED_H_
