#include "mechfuse/codegen/simd_library.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace mechfuse {
namespace {

struct Header {
  absl::string_view name;
  absl::string_view text;
};

constexpr Header kHeaders[] = {
#include "simd_headers.inc"
};

// Replaces includes by their text, each header once.
class Expander {
 public:
  explicit Expander(InstructionSet set)
      : text_(absl::StrCat("#define MECHFUSE_LANES ", Lanes(set), "\n")) {
    // A set's own header is named after it, and no other set needs it.
    for (const InstructionSet other : kInstructionSets) {
      if (other != set) skipped_.push_back(absl::StrCat(Name(other), ".h"));
    }
  }

  void Include(absl::string_view name) {
    if (absl::c_linear_search(skipped_, name)) return;
    skipped_.emplace_back(name);
    for (const Header& header : kHeaders) {
      if (header.name == name) Append(header.text);
    }
  }

  const std::string& text() const { return text_; }

 private:
  void Append(absl::string_view source) {
    for (absl::string_view line : absl::StrSplit(source, '\n')) {
      if (absl::ConsumePrefix(&line, "#include \"mechfuse/codegen/simd/")) {
        Include(line.substr(0, line.find('"')));
      } else {
        absl::StrAppend(&text_, line, "\n");
      }
    }
  }

  std::string text_;
  std::vector<std::string> skipped_;
};

}  // namespace

std::string SimdLibraryText(InstructionSet set) {
  Expander expander(set);
  expander.Include("simd.h");
  return expander.text();
}

}  // namespace mechfuse
