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

constexpr const char* kPageName = "passes.html";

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
  if ((!numbered && name != "timings.tsv" && name != kPageName) ||
      !fs::is_regular_file(path, error)) {
    return false;
  }
  const absl::string_view mark = name == kPageName ? Page::kMark : kMark;
  std::string start(mark.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start == mark;
}

absl::Status Write(const fs::path& path, absl::string_view text) {
  std::ofstream file(path, std::ios::binary);
  file << kMark << text;
  file.close();
  return file ? absl::OkStatus() : CannotWrite(path);
}

}  // namespace

absl::Status Dumper::Start(const Graph& input) {
  if (options_.folder.empty()) return absl::OkStatus();
  std::error_code error;
  fs::create_directories(options_.folder, error);
  if (error) return CannotWrite(options_.folder);
  const fs::path page = options_.folder / kPageName;
  if (fs::exists(page, error) && !IsFromADump(page)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", page.string(), "' is not from a dump; move it, or ",
                     "choose another folder for dumps"));
  }
  MF_RETURN_IF_ERROR(RemoveEarlierDump());
  MF_RETURN_IF_ERROR(WriteGraph(0, "input", input));
  page_file_.open(page, std::ios::binary);
  return AppendToPage(Page::Head() +
                      page_.Step("input", "the graph as given", {}, &input));
}

absl::Status Dumper::Add(const Pass& pass, const Graph& graph,
                         const Report& report, size_t first_entry) {
  if (options_.folder.empty()) return absl::OkStatus();
  const bool changed = report.runs.back().changed;
  MF_RETURN_IF_ERROR(AppendToPage(
      page_.Step(pass.name, pass.summary,
                 absl::MakeSpan(report.entries).subspan(first_entry),
                 changed ? &graph : nullptr)));
  if (!changed && options_.only_changes) return absl::OkStatus();
  return WriteGraph(report.runs.size(), pass.name, graph);
}

absl::Status Dumper::Finish(const Graph& result, const Report& report) {
  if (options_.folder.empty()) return absl::OkStatus();
  MF_RETURN_IF_ERROR(AppendToPage(Page::Success(
      options_.generate
          ? options_.generate(result)
          : absl::NotFoundError("DumpOptions::generate was not set"))));
  return options_.timings ? WriteTimings(report) : absl::OkStatus();
}

void Dumper::Fail(const absl::Status& status) {
  if (options_.folder.empty()) return;
  // The caller has a worse error to report.
  AppendToPage(Page::Failure(status)).IgnoreError();
}

absl::Status Dumper::RemoveEarlierDump() const {
  std::error_code error;
  std::vector<fs::path> stale;
  for (fs::directory_iterator entry(options_.folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (IsFromADump(entry->path())) stale.push_back(entry->path());
  }
  for (const fs::path& path : stale) {
    if (!fs::remove(path, error)) return CannotWrite(path);
  }
  return absl::OkStatus();
}

absl::Status Dumper::WriteGraph(size_t number, absl::string_view name,
                                const Graph& graph) const {
  const std::string stem = absl::StrFormat("%03d-%s", number, name);
  MF_RETURN_IF_ERROR(
      Write(options_.folder / (stem + ".sdfg"), ToString(graph)));
  if (!options_.graphviz) return absl::OkStatus();
  return Write(options_.folder / (stem + ".dot"), ToDot(graph));
}

absl::Status Dumper::WriteTimings(const Report& report) const {
  std::string table = "number\tpass\tchanged\tseconds\n";
  for (size_t i = 0; i < report.runs.size(); ++i) {
    const PassRun& run = report.runs[i];
    absl::StrAppendFormat(&table, "%03d\t%s\t%s\t%.6f\n", i + 1, run.pass,
                          run.changed ? "yes" : "no", run.seconds);
  }
  return Write(options_.folder / "timings.tsv", table);
}

absl::Status Dumper::AppendToPage(absl::string_view text) {
  page_file_ << text << std::flush;
  return page_file_ ? absl::OkStatus()
                    : CannotWrite(options_.folder / kPageName);
}

}  // namespace mechfuse
