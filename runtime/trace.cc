#include "mechfuse/runtime/trace.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "mechfuse/graph/trace/guard_counts.h"
#include "mechfuse/graph/trace/recorder.h"

namespace mechfuse {

absl::StatusOr<Trace> Trace::Start(const std::filesystem::path& path,
                                   int64_t max_runs) {
  if (max_runs < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("a trace cannot keep ", max_runs, " runs"));
  }
  const auto [number, error] = trace::TheRecorder().Start(path, max_runs);
  if (!error.empty()) return absl::UnavailableError(error);
  return Trace(number);
}

Trace& Trace::operator=(Trace&& other) noexcept {
  Trace taken(std::move(other));
  std::swap(number_, taken.number_);
  return *this;
}

Trace::~Trace() {
  if (number_ != 0) Finish().IgnoreError();
}

absl::StatusOr<trace::Summary> Trace::Finish() {
  if (number_ == 0) {
    return absl::FailedPreconditionError("the trace is already finished");
  }
  trace::Finished finished =
      trace::TheRecorder().Finish(std::exchange(number_, 0));
  if (!finished.error.empty()) return absl::UnavailableError(finished.error);
  return std::move(finished.summary);
}

namespace trace {
namespace {

constexpr size_t kMembersPerLine = 4;

double ShareOfCategory(const Summary& summary, const Row& row) {
  double total = 0;
  for (const Row& other : summary.rows) {
    if (other.category == row.category) total += other.seconds;
  }
  return total > 0 ? row.seconds / total : 0;
}

double MicrosecondsPerRun(const Row& row) {
  return 1e6 * row.seconds /
         static_cast<double>(std::max<int64_t>(row.runs, 1));
}

// An Arbor kernel's name lists its members already.
std::vector<std::string> MembersBeyondName(const Row& row) {
  if (row.name.ends_with(" " + absl::StrJoin(row.members, ", "))) return {};
  return row.members;
}

std::string Title(const Summary& summary, const Row& row) {
  const bool has_namesake = std::any_of(
      summary.rows.begin(), summary.rows.end(), [&](const Row& other) {
        return &other != &row && other.category == row.category &&
               other.name == row.name;
      });
  return has_namesake && !row.detail.empty()
             ? absl::StrCat(row.name, " (", row.detail, ")")
             : row.name;
}

std::string DotEscaped(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}});
}

std::string DotLabel(const Summary& summary, const Row& row) {
  const std::vector<std::string> members = MembersBeyondName(row);
  std::string label = Title(summary, row);
  for (size_t k = 0; k < members.size(); ++k) {
    absl::StrAppend(&label, k % kMembersPerLine == 0 ? "\n" : ", ", members[k]);
  }
  absl::StrAppendFormat(&label, "\n%.3f ms, %.1f %%\n%d runs of %.2f us",
                        1e3 * row.seconds, 100 * ShareOfCategory(summary, row),
                        row.runs, MicrosecondsPerRun(row));
  return DotEscaped(label);
}

}  // namespace

std::string ToString(const Summary& summary) {
  std::vector<std::string> categories = {kKernel};
  for (const Row& row : summary.rows) {
    if (row.category != kGuard &&
        std::count(categories.begin(), categories.end(), row.category) == 0) {
      categories.push_back(row.category);
    }
  }
  std::string text;
  for (const std::string& category : categories) {
    std::string lines;
    for (const Row& row : summary.rows) {
      if (row.category != category) continue;
      const std::string members = absl::StrJoin(MembersBeyondName(row), ", ");
      absl::StrAppendFormat(&lines, "%11.3f %6.1f %9d %11.2f  %s%s%s\n",
                            1e3 * row.seconds,
                            100 * ShareOfCategory(summary, row), row.runs,
                            MicrosecondsPerRun(row), Title(summary, row),
                            members.empty() ? "" : ": ", members);
    }
    if (lines.empty()) continue;
    absl::StrAppendFormat(&text, "%s%11s %6s %9s %11s  %s\n%s",
                          text.empty() ? "" : "\n", "ms", "%", "runs",
                          "us per run", category, lines);
  }
  for (const Row& row : summary.rows) {
    if (row.category != kGuard) continue;
    absl::StrAppend(&text, "\n", row.name, ": a guard failed ", row.amount,
                    row.amount == 1 ? " time\n" : " times\n");
  }
  if (summary.dropped > 0) {
    absl::StrAppend(&text, "\nThe timeline was full and lacks ",
                    summary.dropped, " runs; these tables count them all.\n");
  }
  return text.empty() ? "Nothing ran during the trace.\n" : text;
}

std::string ToDot(const Summary& summary) {
  std::string dot =
      "digraph kernels {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=sans];\n"
      "  edge [fontname=sans, fontsize=10];\n";
  for (size_t k = 0; k < summary.rows.size(); ++k) {
    const Row& row = summary.rows[k];
    if (row.category != kKernel) continue;
    absl::StrAppendFormat(
        &dot, "  k%d [label=\"%s\", fillcolor=\"0.07 %.3f 1\"];\n", k,
        DotLabel(summary, row), 0.8 * ShareOfCategory(summary, row));
  }
  for (const auto& [from, to, count] : summary.edges) {
    absl::StrAppendFormat(&dot, "  k%d -> k%d [label=\" %d\"];\n", from, to,
                          count);
  }
  return dot + "}\n";
}

}  // namespace trace
}  // namespace mechfuse
