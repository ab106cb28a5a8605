// Source files that the build embeds as text (cmake/Embed.cmake), so that
// generated code needs no include path.
#ifndef MECHFUSE_CODEGEN_COMMON_EMBEDDED_FILES_H_
#define MECHFUSE_CODEGEN_COMMON_EMBEDDED_FILES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace mechfuse {

struct EmbeddedFile {
  absl::string_view name;  // Its path from the root of the project.
  absl::string_view text;
};

// The files of these `names`, with each include of the project's replaced by
// its text the first time, and by nothing after that or if it is `skipped`.
// A file that is not among `files` becomes an #error.
std::string ExpandIncludes(absl::Span<const EmbeddedFile> files,
                           absl::Span<const absl::string_view> names,
                           absl::Span<const std::string> skipped = {});

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_EMBEDDED_FILES_H_
