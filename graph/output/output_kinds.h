// The kinds of file that mechfuse writes, and how each is known by its content.
// Uses only the standard library, because built catalogues carry a copy.
#ifndef MECHFUSE_GRAPH_OUTPUT_OUTPUT_KINDS_H_
#define MECHFUSE_GRAPH_OUTPUT_OUTPUT_KINDS_H_

#include <string_view>

namespace mechfuse {

// What there is to judge an existing file by.
struct FileSample {
  std::string_view name;   // Without its folder.
  std::string_view bytes;  // Of a large file, only the start and the end.
};

struct OutputKind {
  std::string_view name;
  std::string_view description;  // Completes "which is not ...".
  bool (*matches)(const FileSample& file);
  bool needs_all_bytes = false;
};

extern const OutputKind kCatalogueOutput;
extern const OutputKind kGroupListOutput;
extern const OutputKind kTraceOutput;

// One of the above, or "table", "plot", "schedule", "measurements" or
// "merged". Null for any other name.
const OutputKind* OutputKindNamed(std::string_view name);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_OUTPUT_OUTPUT_KINDS_H_
