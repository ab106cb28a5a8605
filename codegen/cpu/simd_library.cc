#include "mechfuse/codegen/cpu/simd_library.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/embedded_files.h"

namespace mechfuse {
namespace {

constexpr EmbeddedFile kHeaders[] = {
#include "simd_headers.inc"
};

}  // namespace

std::string SimdLibraryText(InstructionSet set) {
  // A set's own header is named after it, and no other set needs it.
  std::vector<std::string> skipped;
  for (const InstructionSet other : kInstructionSets) {
    if (other != set)
      skipped.push_back(absl::StrCat("codegen/simd/", Name(other), ".h"));
  }
  return absl::StrCat(
      "#define MECHFUSE_LANES ", Lanes(set), "\n",
      ExpandIncludes(kHeaders, {"codegen/simd/simd.h"}, skipped));
}

}  // namespace mechfuse
