#include "mechfuse/transforms/dumper.h"

#include <fstream>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mechfuse/graph/dot.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;

// Starts every file of a dump, so that no file of the user's is taken for one.
constexpr absl::string_view kMark = "# mechfuse dump\n";

absl::Status CannotWrite(const fs::path& path) {
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write '", path.string(), "'; choose another folder for dumps"));
}

bool IsFromADump(const fs::path& path) {
  const std::string name = path.filename().string();
  const size_t digits = name.find_first_not_of("0123456789");
  const bool numbered =
      digits >= 3 && digits != std::string::npos && name[digits] == '-';
  std::error_code error;
  if ((!numbered && name != "timings.tsv") ||
      !fs::is_regular_file(path, error)) {
    return false;
  }
  std::string start(kMark.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == kMark;
}

absl::Status Write(const fs::path& path, absl::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << kMark << text;
  file.close();
  return file ? absl::OkStatus() : CannotWrite(path);
}

}  // namespace

absl::Status PrepareDumps(const DumpOptions& options) {
  if (options.folder.empty()) return absl::OkStatus();
  std::error_code error;
  fs::create_directories(options.folder, error);
  if (error) return CannotWrite(options.folder);
  std::vector<fs::path> stale;
  for (fs::directory_iterator entry(options.folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (IsFromADump(entry->path())) stale.push_back(entry->path());
  }
  for (const fs::path& path : stale) {
    if (!fs::remove(path, error)) return CannotWrite(path);
  }
  return absl::OkStatus();
}

absl::Status DumpGraph(const DumpOptions& options, size_t number,
                       absl::string_view name, const Graph& graph) {
  if (options.folder.empty()) return absl::OkStatus();
  const std::string stem = absl::StrFormat("%03d-%s", number, name);
  MF_RETURN_IF_ERROR(Write(options.folder / (stem + ".sdfg"), ToString(graph)));
  if (!options.graphviz) return absl::OkStatus();
  return Write(options.folder / (stem + ".dot"), ToDot(graph));
}

absl::Status DumpTimings(const DumpOptions& options, const Report& report) {
  if (options.folder.empty() || !options.timings) return absl::OkStatus();
  std::string table = "number\tpass\tchanged\tseconds\n";
  for (size_t i = 0; i < report.runs.size(); ++i) {
    const PassRun& run = report.runs[i];
    absl::StrAppendFormat(&table, "%03d\t%s\t%s\t%.6f\n", i + 1, run.pass,
                          run.changed ? "yes" : "no", run.seconds);
  }
  return Write(options.folder / "timings.tsv", table);
}

}  // namespace mechfuse
