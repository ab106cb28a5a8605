// Writes the graph after each pass, in numbered files that ParseGraph reads,
// and a page on which to step through them.
#ifndef MECHFUSE_TRANSFORMS_DUMPER_H_
#define MECHFUSE_TRANSFORMS_DUMPER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/output/output_file.h"
#include "mechfuse/transforms/page/page.h"
#include "mechfuse/transforms/report.h"
#include "mechfuse/transforms/runner.h"

namespace mechfuse {

// Does nothing if its options name no folder. Graphs must be valid.
class Dumper {
 public:
  explicit Dumper(const DumpOptions& options)
      : options_(options),
        inputs_(options.inputs.begin(), options.inputs.end()) {}

  // Makes the folder, and removes from it the files of an earlier dump that
  // nobody has edited or renamed.
  absl::Status Start(const Graph& input);

  // The last of the report's runs, which was of `pass` and added the entries
  // from `first_entry` on.
  absl::Status Add(const Pass& pass, const Graph& graph, const Report& report,
                   size_t first_entry);

  // After a Start that succeeded, one of these ends the dump.
  absl::Status Finish(const Graph& result, const Report& report);
  void Fail(const absl::Status& status);

 private:
  absl::Status CheckFolder(
      absl::Span<const std::filesystem::path> earlier) const;
  absl::Status Write(const std::string& name, absl::string_view text) const;
  absl::Status WriteGraph(size_t number, absl::string_view name,
                          const Graph& graph) const;
  absl::Status WriteTimings(const Report& report) const;
  absl::Status AppendToPage(absl::string_view text);

  const DumpOptions& options_;
  const std::vector<std::string> inputs_;
  Page page_;
  std::optional<OutputFile> page_file_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_DUMPER_H_
