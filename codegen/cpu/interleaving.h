// A loop may run several vectors in each trip, so that their instructions
// overlap. Those vectors are its parts. The emitter writes the body once, with
// a mark for the part's number, and CodeWriter repeats each marked line: with
// two parts, "t_# = a_# + 1" becomes "t_0 = a_0 + 1" and "t_1 = a_1 + 1".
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

// What a variable's name needs to hold `value`: a mark, if `value` has one.
std::string PartSuffix(absl::string_view value);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_INTERLEAVING_H_
