// The text of a dump's HTML page: a head with the viewer, and then a record for
// each step. Every prefix is a page that works, so a run that dies leaves one.
#ifndef MECHFUSE_TRANSFORMS_PAGE_PAGE_H_
#define MECHFUSE_TRANSFORMS_PAGE_PAGE_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/report.h"

namespace mechfuse {

// Each method returns what to append to the page.
class Page {
 public:
  // How every page starts.
  static constexpr absl::string_view kMark = "<!-- mechfuse dump -->\n";

  static std::string Head();

  // `changed` is the valid graph after the step, or null if it is as before.
  std::string Step(absl::string_view name, absl::string_view summary,
                   absl::Span<const ReportEntry> entries, const Graph* changed);

  static std::string Success(const absl::StatusOr<std::string>& code);
  static std::string Failure(const absl::Status& status);

 private:
  // Most lines outlast many steps, so the page holds each once, by number.
  std::vector<size_t> Numbers(absl::string_view text);
  size_t Number(absl::string_view line);

  // The line of a mechanism or a graph file, if that can be read.
  std::string Quote(const SourceLocation& location);

  absl::flat_hash_map<std::string, size_t> numbers_;
  std::vector<std::string> new_lines_;
  absl::flat_hash_map<std::string, std::string> files_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_PAGE_PAGE_H_
