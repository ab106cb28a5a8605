// What the reader refuses as too large. Each limit is far above any published
// mechanism, and keeps time, memory and stack depth small whatever the input.
#ifndef MECHFUSE_MECHANISMS_NMODL_LIMITS_H_
#define MECHFUSE_MECHANISMS_NMODL_LIMITS_H_

#include <cstddef>

namespace mechfuse::nmodl {

// A file and all that it includes, together.
inline constexpr size_t kMaxSourceBytes = size_t{2} << 20U;
inline constexpr int kMaxIncludeDepth = 16;
inline constexpr int kMaxIncludes = 256;

inline constexpr size_t kMaxNameLength = 255;
inline constexpr size_t kMaxIons = 256;
inline constexpr int kMaxArrayLength = 10'000;
inline constexpr int kMaxTableIntervals = 1'000'000;
inline constexpr int kMaxReactantCount = 100;

// Open braces, brackets, parentheses, prefix operators and ELSE IFs, together.
inline constexpr int kMaxNesting = 200;
// The height of an expression's tree, so also the terms in one sum.
inline constexpr int kMaxExpressionHeight = 500;
// The longest chain of blocks that call or SOLVE each other.
inline constexpr int kMaxCallDepth = 64;

// Reading stops after this many errors; further warnings are left out.
inline constexpr int kMaxErrors = 20;
inline constexpr int kMaxWarnings = 100;

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_LIMITS_H_
