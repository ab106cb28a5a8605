// Loads and stores of neighbouring elements. Inactive lanes touch no memory.
// They get what the first active lane does, so that they take no slow path
// that it does not take.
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

template <>
struct Storage<uint8_t> {
  using Computed = int64_t;
};

// The vector that is loaded from and stored to memory of type T.
template <typename T>
using Values = Vector<typename Storage<T>::Computed>;

// Calls `use` with the number and the value of each lane in `bits`, in order.
template <typename V, typename Function>
MECHFUSE_INLINE void ForLanes(V values, unsigned bits, Function use) {
  for (; bits != 0; bits &= bits - 1) {
    const int k = __builtin_ctz(bits);
    use(k, Lane(values, k));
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

// Loads the lanes of `mask` into `kept`.
template <typename T>
MECHFUSE_INLINE Vector<T> Merge(const T* from, Mask mask, Vector<T> kept) {
#if MECHFUSE_LANES >= 4
  if constexpr (sizeof(T) > 1) {
    using Moved = typename Storage<T>::SameSizeFloat;
    return BitCast<Vector<T>>(
        LoadActive(reinterpret_cast<const Moved*>(from),
                   Either < kLanes == 8 > (Bits(mask), mask),
                   BitCast<Vector<Moved>>(kept)));
  }
#endif
  for (int k = 0; k < kLanes; ++k) {
    if (Lane(mask, k)) SetLane(kept, k, from[k]);
  }
  return kept;
}

// For a mask that follows the data, which would make a branch on its being full
// hard to predict.
template <typename T>
MECHFUSE_INLINE Values<T> LoadSome(const T* from, Mask mask) {
  const unsigned bits = Bits(mask);
  if (bits == 0) return Values<T>{};
  const auto first = Constant<Vector<T>>(from[__builtin_ctz(bits)]);
  return Convert<typename Storage<T>::Computed>(Merge(from, mask, first));
}

template <typename T>
MECHFUSE_INLINE Values<T> Load(const T* from, Mask mask) {
  return MECHFUSE_LIKELY(All(mask)) ? Load(from) : LoadSome(from, mask);
}

template <typename T>
MECHFUSE_INLINE void StoreLanes(T* to, Values<T> values, unsigned bits) {
#if MECHFUSE_LANES == 8
  if constexpr (sizeof(T) > 1) {
    using Moved = typename Storage<T>::SameSizeFloat;
    return StoreActive(reinterpret_cast<Moved*>(to),
                       BitCast<Vector<Moved>>(Convert<T>(values)), bits);
  }
#endif
  if (MECHFUSE_LIKELY(bits == kAllBits)) return Store(to, values);
  ForLanes(values, bits,
           [to](int k, auto value) { to[k] = static_cast<T>(value); });
}

template <typename T>
MECHFUSE_INLINE void Store(T* to, Values<T> values, Mask mask) {
  StoreLanes(to, values, Bits(mask));
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_MEMORY_H_
