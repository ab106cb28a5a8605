// Loads and stores. Inactive lanes touch no memory, and load as zero.
#ifndef MECHFUSE_CODEGEN_SIMD_MEMORY_H_
#define MECHFUSE_CODEGEN_SIMD_MEMORY_H_

#include "mechfuse/codegen/simd/arithmetic.h"
#include "mechfuse/codegen/simd/native.h"
#include "mechfuse/codegen/simd/types.h"

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

template <typename T>
struct Storage {
  using Computed = T;
  using SameSizeFloat = T;
};
template <>
struct Storage<int64_t> {
  using Computed = int64_t;
  using SameSizeFloat = double;
};
template <>
struct Storage<int32_t> {
  using Computed = int64_t;
  using SameSizeFloat = float;
};

// The vector that is loaded from and stored to memory of type T.
template <typename T>
using Values = Vector<typename Storage<T>::Computed>;

template <typename T>
MECHFUSE_INLINE Values<T> Gather(const T* base, I64 indices, Mask mask) {
  Values<T> values{};
#pragma GCC unroll 8
  for (int k = 0; k < kLanes; ++k) {
    if (Lane(mask, k)) SetLane(values, k, base[Lane(indices, k)]);
  }
  return values;
}

template <typename T>
MECHFUSE_INLINE void Scatter(T* base, I64 indices, Values<T> values,
                             Mask mask) {
#pragma GCC unroll 8
  for (int k = 0; k < kLanes; ++k) {
    if (Lane(mask, k)) base[Lane(indices, k)] = static_cast<T>(Lane(values, k));
  }
}

template <typename T>
MECHFUSE_INLINE void ScatterAdd(T* base, I64 indices, Values<T> values,
                                Mask mask) {
#pragma GCC unroll 8
  for (int k = 0; k < kLanes; ++k) {
    if (!Lane(mask, k)) continue;
    T& sum = base[Lane(indices, k)];
    sum = static_cast<T>(
        Add<typename Storage<T>::Computed>(sum, Lane(values, k)));
  }
}

template <typename T>
MECHFUSE_INLINE Values<T> Load(const T* from) {
  Vector<T> stored;
  __builtin_memcpy(&stored, from, sizeof(stored));
  return Convert<typename Storage<T>::Computed>(stored);
}

template <typename T>
MECHFUSE_INLINE void Store(T* to, Values<T> values) {
  const Vector<T> stored = Convert<T>(values);
  __builtin_memcpy(to, &stored, sizeof(stored));
}

template <typename T>
MECHFUSE_INLINE Values<T> Load(const T* from, Mask mask) {
#if MECHFUSE_LANES >= 4
  using Moved = typename Storage<T>::SameSizeFloat;
  return Convert<typename Storage<T>::Computed>(BitCast<Vector<T>>(
      LoadActive(reinterpret_cast<const Moved*>(from), mask)));
#else
  return Gather(from, LaneIndices(), mask);
#endif
}

template <typename T>
MECHFUSE_INLINE void Store(T* to, Values<T> values, Mask mask) {
#if MECHFUSE_LANES >= 4
  using Moved = typename Storage<T>::SameSizeFloat;
  StoreActive(reinterpret_cast<Moved*>(to),
              BitCast<Vector<Moved>>(Convert<T>(values)), mask);
#else
  Scatter(to, LaneIndices(), values, mask);
#endif
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_MEMORY_H_
