#include "mechfuse/transforms/dumper.h"

#include <cstdint>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mechfuse/graph/dot.h"
#include "mechfuse/graph/output/output_status.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPageName = "passes.html";
constexpr const char* kTimingsName = "timings.tsv";
constexpr std::string_view kSealStart = "# mechfuse dump ";

// The first line of a file of a dump. Its checksum (FNV-1a) no longer fits once
// a user has edited or renamed the file, which is then the user's.
std::string Seal(std::string_view name, std::string_view text) {
  uint64_t sum = 0xCBF29CE484222325;
  for (const std::string_view part : {name, text}) {
    for (const char byte : part) {
      sum = (sum ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    }
  }
  return absl::StrFormat("%s%016x\n", kSealStart.data(), sum);
}

constexpr OutputKind kDumpOutput{
    "dump", "as a dump wrote it",
    [](const FileSample& file) {
      const std::string_view text =
          file.bytes.substr(file.bytes.find('\n') + 1);
      return file.bytes.starts_with(Seal(file.name, text));
    },
    /*needs_all_bytes=*/true};

// Spares reading the whole of a large file that has no seal at all.
constexpr OutputKind kSealedOutput{"dump", "", [](const FileSample& file) {
                                     return file.bytes.starts_with(kSealStart);
                                   }};

constexpr OutputKind kPageOutput{
    "page", "from a dump", [](const FileSample& file) {
      return file.bytes.starts_with(std::string(Page::kMark));
    }};

absl::Status CannotWrite(const fs::path& path) {
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot write '", path.string(), "'; choose another folder for dumps"));
}

// Without the page, and without links, which no dump makes.
std::vector<fs::path> FilesOfEarlierDump(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  for (fs::directory_iterator entry(folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::error_code ignored;
    if ((name.find_first_not_of("0123456789") >= 3 || name == kTimingsName) &&
        !entry->is_symlink(ignored) &&
        HoldsKind(entry->path(), kSealedOutput) &&
        HoldsKind(entry->path(), kDumpOutput)) {
      files.push_back(entry->path());
    }
  }
  return files;
}

}  // namespace

absl::Status Dumper::Start(const Graph& input) {
  if (options_.folder.empty()) return absl::OkStatus();
  std::error_code error;
  fs::create_directories(options_.folder, error);
  if (error) return CannotWrite(options_.folder);
  const std::vector<fs::path> earlier = FilesOfEarlierDump(options_.folder);
  MF_RETURN_IF_ERROR(CheckFolder(earlier));
  page_file_.emplace(options_.folder / kPageName, kPageOutput, inputs_);
  MF_RETURN_IF_ERROR(AppendToPage(
      Page::Head() + page_.Step("input", "the graph as given", {}, &input)));
  MF_RETURN_IF_ERROR(WriteGraph(0, "input", input));
  // From here on the page grows in place, so that a killed run leaves one.
  page_file_->Commit();
  MF_RETURN_IF_ERROR(StatusOf(*page_file_));
  for (const fs::path& path : earlier) {
    const bool is_rewritten = path.stem() == "000-input" &&
                              (options_.graphviz || path.extension() != ".dot");
    if (!is_rewritten && !fs::remove(path, error) && error) {
      return CannotWrite(path);
    }
  }
  return absl::OkStatus();
}

// Refuses what it can before anything is changed.
absl::Status Dumper::CheckFolder(absl::Span<const fs::path> earlier) const {
  for (const fs::path& path : earlier) {
    for (const fs::path& input : options_.inputs) {
      if (std::error_code error; fs::equivalent(path, input, error)) {
        return absl::InvalidArgumentError(absl::StrCat(
            "a new dump would remove the input ", input.string(),
            "; rename that file, or choose another folder for dumps"));
      }
    }
  }
  if (!options_.timings) return absl::OkStatus();
  return StatusOf(
      OutputFile(options_.folder / kTimingsName, kDumpOutput, inputs_));
}

absl::Status Dumper::Write(const std::string& name,
                           absl::string_view text) const {
  const std::string_view bytes(text.data(), text.size());
  OutputFile file(options_.folder / name, kDumpOutput, inputs_);
  file.Write(Seal(name, bytes));
  return WriteAndCommit(file, bytes);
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

absl::Status Dumper::WriteGraph(size_t number, absl::string_view name,
                                const Graph& graph) const {
  const std::string stem = absl::StrFormat("%03d-%s", number, name);
  MF_RETURN_IF_ERROR(Write(stem + ".sdfg", ToString(graph)));
  if (!options_.graphviz) return absl::OkStatus();
  return Write(stem + ".dot", ToDot(graph));
}

absl::Status Dumper::WriteTimings(const Report& report) const {
  std::string table = "number\tpass\tchanged\tseconds\n";
  for (size_t i = 0; i < report.runs.size(); ++i) {
    const PassRun& run = report.runs[i];
    absl::StrAppendFormat(&table, "%03d\t%s\t%s\t%.6f\n", i + 1, run.pass,
                          run.changed ? "yes" : "no", run.seconds);
  }
  return Write(kTimingsName, table);
}

absl::Status Dumper::AppendToPage(absl::string_view text) {
  page_file_->Write({text.data(), text.size()});
  return StatusOf(*page_file_);
}

}  // namespace mechfuse
