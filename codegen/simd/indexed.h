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
    at.consecutive = kOrder == kUniqueSorted && span == kLanes - 1;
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

#if MECHFUSE_LANES > 1
// Each lane gets the value of the lane kStep below it; the lowest get `fill`.
template <int kStep, typename V>
MECHFUSE_INLINE V ShiftedUp(V values, V fill) {
  const auto shifted = [&](auto... k) __attribute__((always_inline)) {
    return V{(k < kStep ? fill[k] : values[k < kStep ? 0 : k - kStep])...};
  };
  return shifted(MECHFUSE_LANES_FROM(0));
}

// The lanes whose key is that of the lane kStep below.
template <int kStep>
MECHFUSE_INLINE Mask Repeats(I64 keys) {
  return Eq(keys, ShiftedUp<kStep>(keys, ~keys));
}

// Each lane gets the sum of its run of equal `keys`, as far as itself.
template <int kStep = 1, typename V>
MECHFUSE_INLINE V SumsOfRuns(I64 keys, V values) {
  if constexpr (kStep == kLanes) {
    return values;
  } else {
    return SumsOfRuns<2 * kStep>(
        keys, Select(Repeats<kStep>(keys),
                     Add(values, ShiftedUp<kStep>(values, values)), values));
  }
}

// Adding lane by lane, each would wait for the one before to go through memory.
template <typename T, typename Index>
MECHFUSE_INLINE void AddRuns(T* base, const Index* indices, Values<T> values) {
  const I64 keys = Load(indices);
  const unsigned starts = Bits(Repeats<1>(keys)) ^ kAllBits;
  if (starts == kAllBits && indices[kLanes - 1] - indices[0] == kLanes - 1) {
    return Store(base + indices[0], Add(Load(base + indices[0]), values));
  }
  ForLanes(SumsOfRuns(keys, values), starts >> 1 | 1U << (kLanes - 1),
           [base, indices](int k, auto sum) {
             base[indices[k]] =
                 static_cast<T>(Add<decltype(sum)>(base[indices[k]], sum));
           });
}
#endif

template <typename T, typename Index>
MECHFUSE_INLINE void ScatterAdd(T* base, Places<Index> at, Values<T> values) {
  using Computed = typename Storage<T>::Computed;
  const Index* const indices = at.indices;
  if (MECHFUSE_LIKELY(at.consecutive)) {
    return Store(base + indices[0], Add(Load(base + indices[0]), values));
  }
#if MECHFUSE_LANES > 1
  if (at.has_runs) return AddRuns(base, indices, values);
#endif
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
