// Vectors and masks, and access to their lanes.
#ifndef MECHFUSE_CODEGEN_SIMD_TYPES_H_
#define MECHFUSE_CODEGEN_SIMD_TYPES_H_

#include <stdint.h>

#ifndef MECHFUSE_LANES
#define MECHFUSE_LANES 2
#endif

#define MECHFUSE_INLINE inline __attribute__((unused, always_inline))
#define MECHFUSE_LIKELY(condition) __builtin_expect(condition, true)

// The numbers of a vector's lanes, plus k.
#if MECHFUSE_LANES <= 2
#define MECHFUSE_LANES_FROM(k) (k), (k) + 1
#elif MECHFUSE_LANES == 4
#define MECHFUSE_LANES_FROM(k) (k), (k) + 1, (k) + 2, (k) + 3
#else
#define MECHFUSE_LANES_FROM(k) \
  (k), (k) + 1, (k) + 2, (k) + 3, (k) + 4, (k) + 5, (k) + 6, (k) + 7
#endif

namespace mechfuse::simd {
namespace {  // NOLINT(google-build-namespaces): see simd.h.

constexpr int kLanes = MECHFUSE_LANES;
constexpr unsigned kAllBits = (1U << kLanes) - 1;

template <typename Element, int kCount>
struct VectorType {
  // GCC ignores this attribute on a dependent `using`.
  typedef Element Type  // NOLINT(modernize-use-using)
      __attribute__((vector_size(kCount * sizeof(Element))));
};

#if MECHFUSE_LANES == 1
template <typename Element>
using Vector = Element;
using Mask = bool;
#else
template <typename Element>
using Vector = typename VectorType<Element, kLanes>::Type;

struct Mask {
  Vector<int64_t> lanes;  // Each is 0 or -1.
};
#endif

using F64 = Vector<double>;
using F32 = Vector<float>;
using I64 = Vector<int64_t>;
using U64 = Vector<uint64_t>;

// Two F32, which fill a register, and what comparing such pairs gives.
using F32Pair = VectorType<float, 2 * kLanes>::Type;
using I32Pair = VectorType<int32_t, 2 * kLanes>::Type;
struct MaskPair {
  I32Pair lanes;
};

template <typename T, typename... Candidates>
concept OneOf = (__is_same(T, Candidates) || ...);
template <typename T>
concept Scalar =
    OneOf<T, bool, uint8_t, int32_t, int64_t, uint64_t, float, double>;
template <typename T>
concept Float = OneOf<T, float, double, F32, F64, F32Pair>;
template <typename T>
concept Integer = OneOf<T, int64_t, I64>;
template <typename T>
concept Boolean = OneOf<T, bool, Mask, MaskPair>;

// A choice between values of different types.
template <bool kFirst>
MECHFUSE_INLINE constexpr const auto& Either(const auto& first,
                                             const auto& second) {
  if constexpr (kFirst) {
    return first;
  } else {
    return second;
  }
}

template <typename To, typename From>
MECHFUSE_INLINE To BitCast(From from) {
  return __builtin_bit_cast(To, from);
}

template <typename Element, typename T, typename... Lanes>
MECHFUSE_INLINE auto ConvertLanes(T x, Lanes... k) {
  return Vector<Element>{static_cast<Element>(x[k])...};
}

// Converts each lane, or a scalar, as static_cast does.
template <typename Element, typename T>
MECHFUSE_INLINE auto Convert(T x) {
  if constexpr (Scalar<T>) {
    return static_cast<Element>(x);
  } else if constexpr (kLanes >= 4 && sizeof(x[0]) < sizeof(Element)) {
    // GCC 12 makes one instruction of this, and five of the builtin.
    return ConvertLanes<Element>(x, MECHFUSE_LANES_FROM(0));
  } else {
    return __builtin_convertvector(x, Vector<Element>);
  }
}

// A scalar has its value in every lane.
template <typename T>
MECHFUSE_INLINE auto Lane(T x, [[maybe_unused]] int lane) {
  if constexpr (Scalar<T>) {
    return x;
  } else if constexpr (Boolean<T>) {
    return x.lanes[lane] != 0;
  } else {
    return x[lane];
  }
}

template <typename T, Scalar Element>
MECHFUSE_INLINE void SetLane(T& x, [[maybe_unused]] int lane, Element value) {
  if constexpr (Scalar<T>) {
    x = value;
  } else if constexpr (Boolean<T>) {
    x.lanes[lane] = value ? -1 : 0;
  } else {
    x[lane] = value;
  }
}

// Subtracting zero, unlike adding it, keeps the sign of -0.0.
template <OneOf<int64_t, float, double> Element>
MECHFUSE_INLINE auto Broadcast(Element value) {
  return value - Vector<Element>{};
}
MECHFUSE_INLINE Mask Broadcast(OneOf<bool> auto value) {
#if MECHFUSE_LANES == 1
  return value;
#else
  return {Broadcast(-int64_t{value})};
#endif
}

template <typename T>
using ElementOf = decltype(Lane(T{}, 0));

// `value` as the scalar or vector type T.
template <typename T, Scalar Element>
MECHFUSE_INLINE T Constant(Element value) {
  return static_cast<ElementOf<T>>(value) - T{};
}

MECHFUSE_INLINE I64 LaneIndices() {
#if MECHFUSE_LANES == 1
  return 0;
#else
  return I64{MECHFUSE_LANES_FROM(0)};
#endif
}

// Applies a function of scalars to each lane.
template <typename Function, typename T, typename... Rest>
MECHFUSE_INLINE T EachLane(Function function, T first, Rest... rest) {
  if constexpr (Scalar<T>) {
    return static_cast<T>(function(first, rest...));
  } else {
    T result{};
    for (unsigned k = 0; k < sizeof(T) / sizeof(first[0]); ++k) {
      result[k] = function(first[k], rest[k]...);
    }
    return result;
  }
}

}  // namespace
}  // namespace mechfuse::simd

#endif  // MECHFUSE_CODEGEN_SIMD_TYPES_H_
