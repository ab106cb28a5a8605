// Writes the graph after each pass, in numbered files that ParseGraph reads.
#ifndef MECHFUSE_TRANSFORMS_DUMPER_H_
#define MECHFUSE_TRANSFORMS_DUMPER_H_

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/report.h"
#include "mechfuse/transforms/runner.h"

namespace mechfuse {

// Each does nothing if `options` names no folder.

// Makes the folder, and removes the files of an earlier dump from it.
absl::Status PrepareDumps(const DumpOptions& options);

absl::Status DumpGraph(const DumpOptions& options, size_t number,
                       absl::string_view name, const Graph& graph);

absl::Status DumpTimings(const DumpOptions& options, const Report& report);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_DUMPER_H_
