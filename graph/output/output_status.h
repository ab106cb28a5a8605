// OutputFile, for code that has Abseil.
#ifndef MECHFUSE_GRAPH_OUTPUT_OUTPUT_STATUS_H_
#define MECHFUSE_GRAPH_OUTPUT_OUTPUT_STATUS_H_

#include <string_view>

#include "absl/status/status.h"
#include "mechfuse/graph/output/output_file.h"

namespace mechfuse {

inline absl::Status StatusOf(const OutputFile& file) {
  if (file.error().empty()) return absl::OkStatus();
  return file.error_number() == 0 ? absl::InvalidArgumentError(file.error())
                                  : absl::UnavailableError(file.error());
}

inline absl::Status WriteAndCommit(OutputFile& file, std::string_view bytes) {
  file.Write(bytes);
  file.Commit();
  return StatusOf(file);
}

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_OUTPUT_OUTPUT_STATUS_H_
