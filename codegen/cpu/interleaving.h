// Interleaved vectors. A loop that runs several vectors at once, its parts, is
// written once, with marks where the parts' statements differ. CodeWriter then
// repeats each marked line.
#ifndef MECHFUSE_CODEGEN_CPU_INTERLEAVING_H_
#define MECHFUSE_CODEGEN_CPU_INTERLEAVING_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace mechfuse {

// These stand for the number of the part, and for those of the even and the odd
// part of its pair. Names and comments hold no such bytes.
inline constexpr absl::string_view kPartMark = "\1";
inline constexpr absl::string_view kEvenMark = "\2";
inline constexpr absl::string_view kOddMark = "\3";

// `text` for each part; for each pair, if it only has the marks of a pair; and
// once, if it has none.
std::vector<std::string> ForEachPart(absl::string_view text, int parts);

// What tells apart the variables that hold the instances of `value`.
std::string PartSuffix(absl::string_view value);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_INTERLEAVING_H_
